# A small Mask R-CNN that learns Penn-Fudan's pedestrians in minutes on a CPU, from an ImageNet
# ResNet-18. The masks are in COCO's format.
_base_: [../_base_/runtime.yaml, ../_base_/mask_rcnn.yaml, ../_base_/coco_masks.yaml]

data_root: data/pennfudan
train: {annotations: train.json, images: images}
val: {annotations: val.json, images: images}
scale: [256, 192]
classes: 1
metainfo: {classes: [person]}

backbone:
  type: ResNet
  depth: 18
  frozen_stages: 2
  init_cfg: {type: Pretrained, checkpoint: "hf://timm/resnet18.a1_in1k"}
backbone_channels: [64, 128, 256, 512]
pyramid_channels: 48

model:
  rpn_head:
    anchor_generator: {scales: [4], ratios: [1.0, 2.0, 3.0]}
  roi_head:
    bbox_roi_extractor: {finest_scale: 28}
    bbox_head: {fc_out_channels: 256}
    mask_roi_extractor: {finest_scale: 28}
  train_cfg:
    rpn_proposal: {nms_pre: 500, max_per_img: 250}
    rcnn:
      sampler: {num: 128}
  test_cfg:
    rpn: {max_per_img: 200}

train_dataloader:
  dataset: {metainfo: "${metainfo}"}
val_dataloader:
  dataset: {metainfo: "${metainfo}"}

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.05}
  paramwise_cfg:
    custom_keys: {backbone: {lr_mult: 0.1}}
  clip_grad: {max_norm: 35}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, by_epoch: false, end: 30}
  - {type: MultiStepLR, milestones: [5]}
train_cfg: {type: EpochBasedTrainLoop, max_epochs: 6, val_interval: 6}
