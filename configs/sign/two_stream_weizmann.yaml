# A narrow two-stream model on a stand-in for sign language: the sentences of Weizmann's actions that
# bench/weizmann_sentences.py joins. It learns from scratch, in minutes on a CPU.
_base_: ../_base_/phoenix.yaml

data_root: data/weizmann-sentences
frames: frames.zip
keypoints: keypoints.pkl
use_keypoints: null
lists: {train: train.gz, val: val.gz, test: val.gz}
vocabulary: null
cleanup: none
side: 32

model:
  width: 0.125
  norm_cfg: {type: BN, momentum: 0.05}
  heatmap_cfg: {sigma: 3}
  visual_head: {hidden_size: 64, ff_size: 64, pe: false, dropout: 0}

train_dataloader:
  batch_size: 4
  num_workers: 1
  dataset:
    pipeline:
      - {type: StretchFrames, ratio_range: [0.8, 1.2]}
      - {type: RawFrameDecode}
      - {type: RandomResizedCrop, area_range: [0.8, 1], aspect_ratio_range: [0.85, 1.15]}
      - ${resize}
val_dataloader: {num_workers: 1}

optim_wrapper:
  optimizer: {type: AdamW, lr: 2e-3, weight_decay: 0.05}
  clip_grad: {max_norm: 5}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 12}
auto_scale_lr: null
