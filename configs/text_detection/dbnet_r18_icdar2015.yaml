# MMOCR's recipe of 1,200 epochs, on ICDAR 2015's four archives as they unpack.
_base_: ../_base_/dbnet.yaml

data_root: data/icdar2015
train: {img_path: ch4_training_images, ann_path: ch4_training_localization_transcription_gt}
val: {img_path: ch4_test_images, ann_path: Challenge4_Test_Task1_GT}

model:
  backbone: {init_cfg: {type: Pretrained, checkpoint: "torchvision://resnet18"}}
optim_wrapper:
  optimizer: {type: SGD, lr: 0.007, momentum: 0.9, weight_decay: 1e-4}
param_scheduler:
  - {type: PolyLR, power: 0.9, eta_min: 1e-7}
train_cfg: {by_epoch: true, max_epochs: 1200, val_interval: 20}
default_hooks:
  checkpoint: {interval: 20}
auto_scale_lr: {base_batch_size: 16}
