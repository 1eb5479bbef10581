# PSPNet with a ResNet-50 on ADE20K: 80,000 steps of 16 crops.
_base_: [../_base_/pspnet.yaml, ../_base_/ade20k.yaml]

scale: [2048, 512]
crop: [512, 512]
steps: 80000
interval: 8000

model: {pretrained: "open-mmlab://resnet50_v1c"}
optim_wrapper:
  optimizer: {type: SGD, lr: 0.01, momentum: 0.9, weight_decay: 5e-4}
param_scheduler:
  - {type: PolyLR, power: 0.9, eta_min: 1e-4, by_epoch: false}
