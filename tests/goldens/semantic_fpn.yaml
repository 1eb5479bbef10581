_base_: _segmentor.yaml
model:
  backbone: {strides: [1, 2, 2, 2], dilations: [1, 1, 1, 1]}
  neck: {type: FPN, in_channels: [4, 8, 16, 32], out_channels: 6, num_outs: 4}
  decode_head:
    {type: FPNHead, in_channels: [6, 6, 6, 6], in_index: [0, 1, 2, 3], feature_strides: [4, 8, 16, 32]}
