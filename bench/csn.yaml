# The recipe for Kinetics-400 with 50 layers, on generated videos, from random weights.
_base_: ../configs/video/ircsn_r152_kinetics400.yaml

data_root: null  # ./dev bench generates the videos, and sets this.
train: {list: ../videos/list.txt, videos: ../videos}
model: {backbone: {depth: 50, pretrained: null}}

steps: 6
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
param_scheduler: null
val_dataloader: null
val_evaluator: null
val_cfg: null
test_dataloader: null
test_evaluator: null
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
