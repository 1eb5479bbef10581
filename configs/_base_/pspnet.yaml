# PSPNet on a ResNetV1c whose last two stages are dilated, so that its maps have an eighth of the
# image's size. It goes with mask_folders.yaml.
norm: {type: SyncBN}

model:
  type: EncoderDecoder
  data_preprocessor: ${preprocessor}
  backbone:
    type: ResNetV1c
    depth: 50
    strides: [1, 2, 1, 1]
    dilations: [1, 1, 2, 4]
    contract_dilation: true
    norm_cfg: ${norm}
  decode_head:
    type: PSPHead
    in_channels: 2048
    in_index: 3
    channels: 512
    pool_scales: [1, 2, 3, 6]
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
  auxiliary_head:
    type: FCNHead
    in_channels: 1024
    in_index: 2
    channels: 256
    num_convs: 1
    concat_input: false
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
    loss_decode: {type: CrossEntropyLoss, loss_weight: 0.4}
  test_cfg: {mode: whole}
