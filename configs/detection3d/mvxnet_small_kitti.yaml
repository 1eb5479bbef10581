# A small MVX-Net learns a handful of KITTI's frames by heart, and is scored on those same frames.
# It shows that the data, the model and the metric fit together, and says nothing of unseen ones.
_base_: [../_base_/small_mvxnet.yaml, ../_base_/kitti.yaml]

neck: {out_channels: [64, 64]}

train: trainval.txt
val: trainval.txt

train_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
  - {type: LoadImageFromFile}
  - {type: LoadAnnotations3D}
  - {type: Resize, scale: [640, 192], keep_ratio: true}
  - {type: ObjectRangeFilter, point_cloud_range: "${range}"}
val_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
  - {type: LoadImageFromFile}
  - {type: Resize, scale: [640, 192], keep_ratio: true}

optim_wrapper:
  optimizer: {lr: 0.002, betas: [0.9, 0.99]}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 50}
  - {type: CosineAnnealingLR, eta_min: 1e-5}
train_cfg: {max_epochs: 80, val_interval: 20}
auto_scale_lr: null
default_hooks:
  checkpoint: {interval: 20}
