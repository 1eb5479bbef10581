# A tiny DBNet learns to find numbers in generated pages. It needs no data.
_base_: ../_base_/runtime.yaml
default_scope: mmocr

model:
  type: DBNet
  data_preprocessor: {mean: [128], std: [64]}
  backbone:
    {type: mmdet.ResNet, depth: 18, stem_channels: 8, base_channels: 8, num_stages: 2,
     strides: [1, 2], dilations: [1, 1], out_indices: [0, 1], norm_eval: false}
  neck: {type: FPNC, lateral_channels: 16, out_channels: 16}
  det_head: {type: DBHead, postprocessor: {text_repr_type: quad}}

pipeline: [{type: LoadOCRAnnotations, with_polygon: true}]
train_dataloader:
  batch_size: 8
  dataset: {type: GeneratedPages, size: 480, pipeline: "${pipeline}"}
val_dataloader:
  batch_size: 16
  dataset: {type: GeneratedPages, size: 64, seed: 1, pipeline: "${pipeline}"}
val_evaluator: {type: HmeanIOUMetric}

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-2}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 3}
default_hooks:
  checkpoint: {save_best: icdar/hmean}
