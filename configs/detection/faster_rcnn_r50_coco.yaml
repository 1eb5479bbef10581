# Faster R-CNN with a ResNet-50 on COCO 2017.
_base_: [../_base_/runtime.yaml, ../_base_/faster_rcnn.yaml, ../_base_/coco_1x.yaml]

optim_wrapper:
  optimizer: {lr: 0.02}
