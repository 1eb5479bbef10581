# BEiT-B under UPerNet finds the salient object in DUTS: 20,000 steps of 16 crops, or 30 epochs.
# The optimiser is that of the recipe for ADE20K.
_base_: [../_base_/beit_upernet.yaml, ../_base_/mask_folders.yaml]

data_root: data/duts
classes: 2
scale: [1536, 384]
crop: [384, 384]
window_stride: [256, 256]
steps: 20000
interval: 2000

model: {pretrained: pretrain/beit_base_patch16_224_pt22k_ft22k.pth}
train_dataloader:
  batch_size: 2
  dataset: {type: DUTSDataset, split: train}
val_dataloader:
  dataset: {type: DUTSDataset, split: test}
val_evaluator: [{type: SaliencyMetric}, {type: IoUMetric}]
default_hooks:
  checkpoint: {save_best: MAE}
auto_scale_lr: {base_batch_size: 16}
