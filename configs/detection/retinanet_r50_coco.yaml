# RetinaNet with a ResNet-50 on COCO 2017.
_base_: [../_base_/runtime.yaml, ../_base_/retinanet.yaml, ../_base_/coco_1x.yaml]

optim_wrapper:
  optimizer: {lr: 0.01}
