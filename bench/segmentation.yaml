# What the segmentors' benchmarks share: the recipes for ADE20K on generated images, from random
# weights.
_base_: ../configs/_base_/ade20k.yaml

data_root: null  # ./dev bench generates the images, and sets this.
steps: 6
interval: ${steps}

train_dataloader:
  batch_size: 2
  dataset:
    data_prefix: {img_path: ., seg_map_path: ../masks}
val_dataloader: null
val_evaluator: null
val_cfg: null
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
