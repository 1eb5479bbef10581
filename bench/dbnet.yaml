# The recipe for ICDAR 2015 on generated images, from random weights.
_base_: ../configs/text_detection/dbnet_r18_icdar2015.yaml

data_root: null  # ./dev bench generates the images, and sets this.
train: {img_path: ../pages/images, ann_path: ../pages/gt}
model: {backbone: {init_cfg: null}}
param_scheduler: null

steps: 6
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
val_dataloader: null
val_evaluator: null
val_cfg: null
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
