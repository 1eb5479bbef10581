_base_: _segmentor.yaml
model:
  backbone: {strides: [1, 2, 2, 2], dilations: [1, 1, 1, 1], out_indices: [1, 2, 3]}
  neck: {type: JPU, in_channels: [8, 16, 32], mid_channels: 4, dilations: [1, 2], norm_cfg: "${norm}"}
  decode_head: {type: EncHead, in_channels: [8, 16, 8], in_index: [0, 1, 2], num_codes: 3}
