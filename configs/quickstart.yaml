# A small ResNet learns five shapes from generated pictures. It needs no data.
_base_: _base_/runtime.yaml

epochs: 6

model:
  type: ImageClassifier
  data_preprocessor: {mean: [100], std: [50]}
  backbone: {type: ResNet_CIFAR, depth: 18, stem_channels: 16, base_channels: 16}

train_dataloader:
  batch_size: 64
  dataset:
    type: GeneratedShapes
    size: 3200
    seed: 0
    pipeline:
      - {type: RandomCrop, crop_size: 32, padding: 2}
      - {type: RandomFlip, prob: 0.5}

val_dataloader:
  batch_size: 250
  dataset: {type: GeneratedShapes, size: 1000, seed: 1}
val_evaluator: {type: Accuracy}

optim_wrapper:
  optimizer: {type: AdamW, lr: 5e-3, weight_decay: 0.05}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 20}
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg:
  max_epochs: ${epochs}
