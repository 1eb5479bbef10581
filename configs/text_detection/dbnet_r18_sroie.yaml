# A narrow DBNet that learns SROIE's receipts from scratch, in minutes on a CPU.
_base_: ../_base_/dbnet.yaml

data_root: data/sroie-det
test_scale: [1024, 416]

model:
  backbone: {stem_channels: 16, base_channels: 16}
  neck: {in_channels: [16, 32, 64, 128], lateral_channels: 32, out_channels: 16}
  det_head: {in_channels: 64, postprocessor: {unclip_ratio: 2.0}}

train_dataloader:
  batch_size: 2
  num_workers: 1
  dataset:
    pipeline:
      - ${load_image}
      - ${load_polygons}
      - {type: ImgAugWrapper, args: [[Fliplr, 0.5], {cls: Affine, rotate: [-2, 2]}]}
      - {type: RandomCrop, min_side_ratio: 0.3}
      - {type: Resize, scale: [384, 384], keep_ratio: true}
      - {type: Pad, size: [384, 384]}
      - {type: PackTextDetInputs, meta_keys: [img_path, ori_shape, img_shape]}
val_dataloader: {num_workers: 1}

optim_wrapper:
  optimizer: {type: AdamW, lr: 4e-3, weight_decay: 0.05}
param_scheduler:
  - {type: PolyLR, power: 0.9, by_epoch: false}
train_cfg: {by_epoch: true, max_epochs: 12, val_interval: 4}
