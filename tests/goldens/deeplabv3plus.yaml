_base_: _segmentor.yaml
model:
  backbone:
    {_delete_: true, type: MobileNetV2, widen_factor: 0.25, strides: [1, 2, 2, 1, 1, 1, 1],
     dilations: [1, 1, 1, 2, 2, 4, 4]}
  decode_head:
    type: DepthwiseSeparableASPPHead
    in_channels: 80
    dilations: [1, 2, 3]
    c1_in_channels: 8
    c1_channels: 4
    sampler: {type: OHEMPixelSampler, min_kept: 1000}
    loss_decode: {type: CrossEntropyLoss, class_weight: [0.5, 1, 1, 2]}
