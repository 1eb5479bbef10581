# The classic CIFAR-10 recipe. `data_root` holds cifar-10-batches-bin, from the binary version.
_base_: ../_base_/runtime.yaml

data_root: data/cifar10

model:
  type: ImageClassifier
  data_preprocessor: {mean: [125.307, 122.961, 113.8575], std: [51.5865, 50.847, 51.255]}
  backbone: {type: ResNet_CIFAR, depth: 18}

runtime:
  global_batch_size: 128
train_dataloader:
  batch_size: 16
  dataset:
    type: CIFAR10
    data_root: ${data_root}
    split: train
    pipeline:
      - {type: RandomCrop, crop_size: 32, padding: 4}
      - {type: RandomFlip, prob: 0.5}
val_dataloader:
  batch_size: 250
  dataset: {type: CIFAR10, data_root: "${data_root}", split: test}
val_evaluator: {type: Accuracy}

optim_wrapper:
  optimizer: {type: SGD, lr: 0.1, momentum: 0.9, weight_decay: 1e-4}
param_scheduler: {type: MultiStepLR, milestones: [100, 150]}
auto_scale_lr: {base_batch_size: 128}
train_cfg: {max_epochs: 200}
