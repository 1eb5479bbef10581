# KITTI's own folders, and MMDetection3D's schedule for them. The recipe gives the two pipelines.
data_root: data/kitti
train: ImageSets/train.txt
val: ImageSets/val.txt
classes: [Pedestrian, Cyclist, Car]

train_dataloader:
  batch_size: 2
  num_workers: 2
  dataset:
    type: RepeatDataset
    times: 2
    dataset:
      type: KittiDataset
      data_root: ${data_root}
      ann_file: ${train}
      metainfo: {classes: "${classes}"}
      filter_empty_gt: false
      pipeline: ${train_pipeline}

val_dataloader:
  batch_size: 1
  num_workers: 1
  dataset:
    type: KittiDataset
    data_root: ${data_root}
    ann_file: ${val}
    metainfo: {classes: "${classes}"}
    test_mode: true
    pipeline: ${val_pipeline}

optim_wrapper:
  optimizer: {type: AdamW, lr: 0.003, betas: [0.95, 0.99], weight_decay: 0.01}
  clip_grad: {max_norm: 35}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 1000}
  - {type: CosineAnnealingLR, eta_min: 1e-5}
train_cfg: {max_epochs: 40}
auto_scale_lr: {base_batch_size: 16}
