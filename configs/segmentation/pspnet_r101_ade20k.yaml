# PSPNet with a ResNet-101 on ADE20K.
_base_: pspnet_r50_ade20k.yaml

model:
  pretrained: "open-mmlab://resnet101_v1c"
  backbone: {depth: 101}
