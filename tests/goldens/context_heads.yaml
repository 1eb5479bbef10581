_base_: _segmentor.yaml
model:
  decode_head: {type: NLHead}
  auxiliary_head:
    - {type: DNLHead, temperature: 0.5,
       in_channels: 32, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
    - {type: GCHead, ratio: 0.5, fusion_types: [channel_add, channel_mul],
       in_channels: 32, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
    - {type: CCHead,
       in_channels: 32, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
