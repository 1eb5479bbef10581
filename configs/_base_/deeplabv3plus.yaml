# DeepLabV3+ on the dilated ResNet of PSPNet. It goes with mask_folders.yaml.
_base_: pspnet.yaml

model:
  decode_head:
    _delete_: true
    type: DepthwiseSeparableASPPHead
    in_channels: 2048
    in_index: 3
    channels: 512
    dilations: [1, 12, 24, 36]
    c1_in_channels: 256
    c1_channels: 48
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
