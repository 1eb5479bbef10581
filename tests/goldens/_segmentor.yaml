_base_: _segmentation.yaml
norm: {type: BN}
model:
  type: EncoderDecoder
  data_preprocessor: ${preprocessor}
  backbone:
    {type: ResNetV1c, depth: 18, stem_channels: 8, base_channels: 4, strides: [1, 2, 1, 1],
     dilations: [1, 1, 2, 4], contract_dilation: true}
  decode_head: {in_channels: 32, in_index: 3, channels: 8, num_classes: 4, norm_cfg: "${norm}"}
  test_cfg: {mode: whole}
