# A tiny PSPNet learns to outline three shapes in generated pictures. It needs no data.
_base_: ../_base_/runtime.yaml
default_scope: mmseg

model:
  type: EncoderDecoder
  data_preprocessor: {mean: [128], std: [64]}
  backbone:
    {type: ResNetV1c, depth: 18, stem_channels: 16, base_channels: 16, num_stages: 2,
     strides: [1, 1], dilations: [1, 2]}
  decode_head: {type: PSPHead, channels: 16, pool_scales: [1, 4], norm_cfg: {type: BN}}

train_dataloader:
  batch_size: 8
  dataset:
    type: GeneratedRegions
    size: 640
    pipeline:
      - {type: LoadAnnotations}
      - {type: RandomFlip, prob: 0.5}

val_dataloader:
  batch_size: 16
  dataset: {type: GeneratedRegions, size: 64, seed: 1, pipeline: [{type: LoadAnnotations}]}
val_evaluator: {type: IoUMetric}

optim_wrapper:
  optimizer: {type: AdamW, lr: 8e-3, weight_decay: 0.05}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 9}
