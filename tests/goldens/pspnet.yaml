_base_: [../../configs/_base_/pspnet.yaml, _segmentation.yaml]
norm: {type: BN}
model:
  backbone: {depth: 18, stem_channels: 8, base_channels: 4}
  decode_head: {in_channels: 32, channels: 8}
  auxiliary_head: {in_channels: 16, channels: 4}
