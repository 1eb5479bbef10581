# A ResNet-18 from scratch on BCCD's blood cells (https://github.com/Shenggan/BCCD_Dataset), with its
# boxes in COCO's format.
_base_: coco_format.yaml

data_root: data/bccd
train: {annotations: coco/train.json, images: JPEGImages}
val: {annotations: coco/val.json, images: JPEGImages}
scale: [320, 240]
classes: 3
metainfo: {classes: [RBC, WBC, Platelets]}

train_dataloader:
  batch_size: 8
  dataset: {metainfo: "${metainfo}"}
val_dataloader:
  dataset: {metainfo: "${metainfo}"}

backbone: {type: ResNet, depth: 18, norm_eval: false}
backbone_channels: [64, 128, 256, 512]
pyramid_channels: 64

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.05}
  clip_grad: {max_norm: 35}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, by_epoch: false, end: 26}
  - {type: MultiStepLR, milestones: [8, 11]}
train_cfg: {type: EpochBasedTrainLoop, max_epochs: 12, val_interval: 4}
