_base_: _segmentor.yaml
model:
  decode_head: {type: APCHead, pool_scales: [1, 3]}
  auxiliary_head:
    - {type: DMHead, filter_sizes: [2, 3], fusion: true,
       in_channels: 32, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
