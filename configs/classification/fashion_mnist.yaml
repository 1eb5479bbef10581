# A narrow ResNet-18 on Fashion-MNIST. `data_root` holds the four IDX files, and is where Debian's
# dataset-fashion-mnist package puts them. The test set is scored once, at the end.
_base_: ../_base_/runtime.yaml

data_root: /usr/share/datasets/fashion-mnist
epochs: 4

model:
  type: ImageClassifier
  data_preprocessor: {mean: [72.94], std: [90.02]}
  backbone: {type: ResNet_CIFAR, depth: 18, stem_channels: 16, base_channels: 16}

train_dataloader:
  batch_size: 128
  dataset:
    type: FashionMNIST
    data_root: ${data_root}
    split: train
    pipeline:
      - {type: RandomCrop, crop_size: 28, padding: 1}
      - {type: RandomFlip, prob: 0.5}
val_dataloader:
  batch_size: 250
  dataset: {type: FashionMNIST, data_root: "${data_root}", split: test}
val_evaluator: {type: Accuracy}

optim_wrapper:
  optimizer: {type: SGD, lr: 0.1, momentum: 0.9, nesterov: true, weight_decay: 5e-4}
param_scheduler:
  - {type: OneCycleLR, eta_max: 0.1, pct_start: 0.25, by_epoch: false}
train_cfg:
  max_epochs: ${epochs}
  val_interval: ${epochs}
