# BCCD's blood cells (https://github.com/Shenggan/BCCD_Dataset) for a narrow real-time detector that
# starts from scratch. A config that builds on this gives the training pipeline.
_base_: coco_format.yaml

data_root: data/bccd
train: {annotations: coco/train.json, images: JPEGImages}
val: {annotations: coco/val.json, images: JPEGImages}
scale: [256, 192]
classes: 3
metainfo: {classes: [RBC, WBC, Platelets]}

depth: 0.167
width: 0.125
backbone_channels: [32, 64, 128]
pyramid_channels: 48

train_dataloader:
  batch_size: 8
  batch_sampler: null
  dataset: {metainfo: "${metainfo}"}
val_dataloader:
  batch_size: 8
  dataset: {metainfo: "${metainfo}"}

optim_wrapper:
  optimizer: {type: AdamW, lr: 4e-3, weight_decay: 0.05}
  paramwise_cfg: {norm_decay_mult: 0, bias_decay_mult: 0, bypass_duplicate: true}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, by_epoch: false, end: 52}
  - {type: CosineAnnealingLR, eta_min: 2e-4, begin: 10, end: 20, convert_to_iter_based: true}
train_cfg: {type: EpochBasedTrainLoop, max_epochs: 20, val_interval: 10}
