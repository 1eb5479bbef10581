# What the detectors' benchmarks share: the recipe for COCO on generated images, from random weights.
_base_: ../configs/_base_/coco_1x.yaml

data_root: null  # ./dev bench generates the images, and sets this.
metainfo: {classes: null}  # And this.
train: {annotations: boxes.json, images: ""}
steps: 6
backbone: {init_cfg: null}

train_dataloader:
  sampler: {type: InfiniteSampler}
  dataset: {metainfo: "${metainfo}"}
val_dataloader: null
val_evaluator: null
val_cfg: null

optim_wrapper:
  optimizer: {lr: 0.01}
param_scheduler:
  - {type: LinearLR, start_factor: 0.001, by_epoch: false, end: 500}
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {type: LoggerHook, interval: 1}
  checkpoint: null
