_base_: [../configs/_base_/deeplabv3plus.yaml, segmentation.yaml]

scale: [2048, 512]
crop: [512, 512]
optim_wrapper:
  optimizer: {type: SGD, lr: 0.01, momentum: 0.9, weight_decay: 5e-4}
param_scheduler:
  - {type: PolyLR, power: 0.9, by_epoch: false, end: 80000}
