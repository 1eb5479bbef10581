# A tiny RetinaNet learns to find three shapes in generated pictures. It needs no data.
_base_: ../_base_/runtime.yaml

model:
  type: RetinaNet
  data_preprocessor: {mean: [128], std: [64], pad_size_divisor: 16}
  backbone: {type: ResNet, depth: 18, base_channels: 16, num_stages: 3, norm_eval: false}
  neck: {type: FPN, out_channels: 32, start_level: 1, num_outs: 2}
  bbox_head:
    feat_channels: 32
    stacked_convs: 1
    anchor_generator: {octave_base_scale: 2, scales_per_octave: 2, ratios: [0.5, 1, 2], strides: [8, 16]}
    loss_cls: {type: FocalLoss, use_sigmoid: true}
    loss_bbox: {type: L1Loss}

train_dataloader:
  batch_size: 8
  batch_sampler: {type: AspectRatioBatchSampler}
  dataset:
    type: GeneratedObjects
    size: 640
    pipeline:
      - {type: LoadAnnotations}
      - {type: RandomFlip, prob: 0.5}

val_dataloader:
  batch_size: 16
  dataset: {type: GeneratedObjects, size: 64, seed: 1}
val_evaluator: {type: CocoMetric}

optim_wrapper:
  optimizer: {type: AdamW, lr: 4e-3, weight_decay: 0.05}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 20}
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 4}
