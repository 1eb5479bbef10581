# A narrow DeepLabV3+ that learns CamVid from scratch, in minutes on a CPU.
_base_: [../_base_/deeplabv3plus.yaml, ../_base_/camvid.yaml]

steps: 600
interval: 600

model:
  backbone: {depth: 18, stem_channels: 16, base_channels: 16}
  decode_head: {in_channels: 128, channels: 32, dilations: [1, 3, 6, 9], c1_in_channels: 16, c1_channels: 8}
  auxiliary_head: {in_channels: 64, channels: 32}
optim_wrapper:
  optimizer: {type: AdamW, lr: 3e-3, weight_decay: 0.05}
param_scheduler:
  - {type: PolyLR, power: 0.9, by_epoch: false}
