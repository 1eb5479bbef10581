# What the recipes of `trainer init` share. Each sets `weights`, `batch_size`, `lr` and its pipelines,
# and `_limits`, within which `trainer init` chooses the epochs and the size of the images.
_limits: {times_as_long_from_scratch: 3}
epochs: 20
frozen_stages: null
mean: [123.675, 116.28, 103.53]
std: [58.395, 57.12, 57.375]

train_dataloader:
  batch_size: ${batch_size}
  num_workers: 2

optim_wrapper:
  optimizer: {type: AdamW, lr: "${lr}", weight_decay: 0.05}
  paramwise_cfg: {norm_decay_mult: 0, bias_decay_mult: 0, bypass_duplicate: true}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, by_epoch: false, end: 30}
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: "${epochs}", val_interval: 5}

runtime: {precision: auto}
default_hooks:
  logger: {type: LoggerHook, interval: 50}
  checkpoint: {type: CheckpointHook, interval: 1, max_keep_ckpts: 2, save_best: auto}
