# The classic ImageNet recipe. `data_root` holds train/CLASS/*.JPEG and val/CLASS/*.JPEG, or lists
# of the images in meta/train.txt and meta/val.txt.
_base_: [../_base_/runtime.yaml, ../_base_/imagenet_pipelines.yaml]
default_scope: mmpretrain

data_root: data/imagenet

model:
  type: ImageClassifier
  backbone: {type: ResNet, depth: 50}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 2048, num_classes: 1000}

# However many processes there are, each step takes 256 images in micro-batches of 32.
runtime:
  global_batch_size: 256
train_dataloader:
  batch_size: 32
  dataset: {type: ImageNet, data_root: "${data_root}", split: train, pipeline: "${train_pipeline}"}
val_dataloader:
  batch_size: 32
  dataset: {type: ImageNet, data_root: "${data_root}", split: val, pipeline: "${test_pipeline}"}
val_evaluator: {type: Accuracy, topk: [1, 5]}

optim_wrapper:
  optimizer: {type: SGD, lr: 0.1, momentum: 0.9, weight_decay: 1e-4}
param_scheduler: {type: MultiStepLR, milestones: [30, 60, 90]}
auto_scale_lr: {base_batch_size: 256}
train_cfg: {max_epochs: 100}
