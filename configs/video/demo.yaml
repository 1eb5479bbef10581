# A tiny ir-CSN learns which way a shape moves in generated videos. It needs no data.
_base_: ../_base_/runtime.yaml
default_scope: mmaction

model:
  type: Recognizer3D
  data_preprocessor: {mean: [128], std: [64]}
  backbone:
    {type: ResNet3dCSN, depth: 50, base_channels: 8, num_stages: 2, stage_blocks: [1, 1],
     with_pool2: false, zero_init_residual: false}
  cls_head: {type: I3DHead, dropout_ratio: 0, topk: 1}

pipeline:
  - {type: SampleFrames, clip_len: 4, frame_interval: 2}
  - {type: DecordDecode}
train_dataloader:
  batch_size: 16
  dataset: {type: GeneratedActions, size: 800, image_size: 16, pipeline: "${pipeline}"}
val_dataloader:
  batch_size: 16
  dataset: {type: GeneratedActions, size: 128, image_size: 16, seed: 1, pipeline: "${pipeline}"}
val_evaluator: {type: AccMetric, metric_options: {top_k_accuracy: {topk: 1}}}

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-2}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 8}
