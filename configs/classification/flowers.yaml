# ResNet-18 from scratch on a few hundred photographs, as DATA_ROOT/{train,val}/CLASS/*.jpg.
# It spells out what Keel could infer, so that MMEngine runs the same recipe.
_base_: [../_base_/runtime.yaml, ../_base_/imagenet_pipelines.yaml]
default_scope: mmpretrain

data_root: data/flowers
num_classes: 5
epochs: 30
image_size: 96
resize_to: 110

model:
  type: ImageClassifier
  backbone: {type: ResNet, depth: 18}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 512, num_classes: "${num_classes}"}

train_dataloader:
  batch_size: 32
  sampler: {type: DefaultSampler, shuffle: true}
  dataset:
    type: CustomDataset
    data_root: ${data_root}
    data_prefix: train
    pipeline: ${train_pipeline}
val_dataloader:
  batch_size: 50
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    type: CustomDataset
    data_root: ${data_root}
    data_prefix: val
    pipeline: ${test_pipeline}
val_evaluator: {type: Accuracy}
val_cfg: {}

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.05}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, end: 2, convert_to_iter_based: true}
  - {type: CosineAnnealingLR, convert_to_iter_based: true}
train_cfg:
  by_epoch: true
  max_epochs: ${epochs}
  val_interval: 5
