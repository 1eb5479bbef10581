# A tiny two-stream model learns to read sentences of a shape's moves. It needs no data.
_base_: ../_base_/runtime.yaml
default_scope: mmaction

model:
  type: TwoStreamSLR
  width: 0.125
  norm_cfg: {type: BN, momentum: 0.1}
  heatmap_cfg: {sigma: 3}
  lateral: {kernel_size: [3, 1, 1]}
  visual_head: {hidden_size: 32, ff_size: 32, pe: false, dropout: 0}

pipeline: [{type: StretchFrames}, {type: RawFrameDecode}]
train_dataloader:
  batch_size: 8
  dataset: {type: GeneratedSigns, size: 480, max_length: 2, image_size: 16, pipeline: "${pipeline}"}
val_dataloader:
  batch_size: 8
  dataset:
    {type: GeneratedSigns, size: 64, max_length: 2, image_size: 16, seed: 1, pipeline: "${pipeline}"}
val_evaluator: {type: WERMetric}

optim_wrapper:
  optimizer: {type: AdamW, lr: 3e-3}
  clip_grad: {max_norm: 5}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 5}
