_base_: [_segmentation.yaml, _hrnet.yaml]
model:
  type: CascadeEncoderDecoder
  num_stages: 2
  data_preprocessor: ${preprocessor}
  backbone: ${hrnet}
  decode_head:
    - {type: FCNHead, in_channels: [4, 6, 8, 10], in_index: [0, 1, 2, 3], input_transform: resize_concat,
       channels: 8, kernel_size: 1, num_convs: 1, dropout_ratio: -1, num_classes: 4, norm_cfg: {type: BN}}
    - {type: OCRHead, in_channels: [4, 6, 8, 10], in_index: [0, 1, 2, 3], input_transform: resize_concat,
       channels: 8, ocr_channels: 6, num_classes: 4, norm_cfg: {type: BN}}
  test_cfg: {mode: whole}
