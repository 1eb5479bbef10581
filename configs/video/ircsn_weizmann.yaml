# A small ir-CSN that learns Weizmann's ten actions from silhouettes, from scratch, in minutes on a CPU.
_base_: ../_base_/csn.yaml

data_root: data/weizmann-silhouettes
classes: 10

model:
  backbone:
    {depth: 50, base_channels: 8, num_stages: 3, stage_blocks: [1, 1, 2], out_indices: [2],
     spatial_strides: [1, 2, 2], temporal_strides: [1, 2, 2], dilations: [1, 1, 1]}
  cls_head: {in_channels: 128, dropout_ratio: 0.2}

train_dataloader:
  batch_size: 7
  num_workers: 1
  dataset:
    pipeline:
      - {type: DecordInit}
      - {type: SampleFrames, clip_len: 12, frame_interval: 2}
      - {type: DecordDecode}
      - {type: RandomResizedCrop, area_range: [0.7, 1.0], aspect_ratio_range: [1.1, 1.5]}
      - {type: Resize, scale: [96, 72], keep_ratio: false}
      - {type: Flip, flip_ratio: 0.5}
      - {type: FormatShape, input_format: NCTHW}
      - {type: PackActionInputs}
val_dataloader:
  num_workers: 1
  dataset:
    pipeline:
      - {type: DecordInit}
      - {type: SampleFrames, clip_len: 12, frame_interval: 2, num_clips: 4, test_mode: true}
      - {type: DecordDecode}
      - {type: CenterCrop, crop_size: [172, 129]}
      - {type: Resize, scale: [96, 72], keep_ratio: false}
      - {type: FormatShape, input_format: NCTHW}
      - {type: PackActionInputs}

optim_wrapper:
  optimizer: {type: AdamW, lr: 5e-3, weight_decay: 0.05}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {by_epoch: true, max_epochs: 150, val_interval: 30}
default_hooks:
  checkpoint: {interval: 30}
