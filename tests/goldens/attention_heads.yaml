_base_: _segmentor.yaml
model:
  decode_head: {type: DAHead, pam_channels: 4}
  auxiliary_head:
    - {type: ISAHead, isa_channels: 4, down_factor: [3, 5],
       in_channels: 32, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
    - {type: ANNHead, in_index: [2, 3], project_channels: 4, key_pool_scales: [1, 3],
       in_channels: [16, 32], channels: 8, num_classes: 4, norm_cfg: "${norm}"}
