# Fine-tunes DETR, as published for COCO, on a dataset in YOLO's format. Set `data` to the dataset's
# YAML file. A class that COCO has too keeps what it has learnt.
_base_: [../_base_/runtime.yaml, ../_base_/detr.yaml]
default_scope: mmdet

data: data/coco128/config.yaml
classes: null  # The dataset's.
load_from: hf://facebook/detr-resnet-50
backbone:
  type: ResNet
  depth: 50
  out_indices: [3]
  frozen_stages: 1
  norm_cfg: {type: BN, requires_grad: false}
backbone_channels: [2048]

resize: {type: Resize, scale: [1333, 800], keep_ratio: true, backend: pillow}
train_dataloader:
  batch_size: 2
  num_workers: 2
  sampler: {type: DefaultSampler, shuffle: true}
  batch_sampler: {type: AspectRatioBatchSampler}
  dataset:
    type: YOLODataset
    ann_file: ${data}
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - ${resize}
      - {type: RandomFlip, prob: 0.5}
      - {type: PackDetInputs}
val_dataloader:
  batch_size: 1
  num_workers: 2
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    type: YOLODataset
    ann_file: ${data}
    test_mode: true
    pipeline: [{type: LoadImageFromFile}, "${resize}", {type: PackDetInputs}]
val_evaluator: {type: CocoMetric}
val_cfg: {}

optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-4, weight_decay: 1e-4}
  paramwise_cfg:
    custom_keys: {backbone: {lr_mult: 0.1}}
  clip_grad: {max_norm: 0.1}
param_scheduler: [{type: MultiStepLR, milestones: [8]}]
train_cfg: {type: EpochBasedTrainLoop, max_epochs: 12}
