# The usual recipe for COCO 2017: an ImageNet ResNet-50, and 12 epochs of batches of 16.
_base_: coco_format.yaml

data_root: data/coco
train: {annotations: annotations/instances_train2017.json, images: train2017}
val: {annotations: annotations/instances_val2017.json, images: val2017}
scale: [1333, 800]
classes: 80

backbone:
  type: ResNet
  depth: 50
  frozen_stages: 1
  init_cfg: {type: Pretrained, checkpoint: "torchvision://resnet50"}
backbone_channels: [256, 512, 1024, 2048]
pyramid_channels: 256

optim_wrapper:
  optimizer: {type: SGD, momentum: 0.9, weight_decay: 1e-4}
param_scheduler:
  - {type: LinearLR, start_factor: 0.001, by_epoch: false, end: 500}
  - {type: MultiStepLR, milestones: [8, 11]}
train_cfg: {type: EpochBasedTrainLoop, max_epochs: 12}
auto_scale_lr: {base_batch_size: 16}
