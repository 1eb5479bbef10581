# A tiny MVX-Net learns to find pedestrians, cyclists and cars in generated scenes. It needs no data.
_base_: ../_base_/small_mvxnet.yaml

range: [0, -6.4, -2, 12.8, 6.4, 0.4]
quick_norm: {type: BN, momentum: 0.1}
voxels:
  voxel_layer: {voxel_size: [0.2, 0.2, 0.4]}
middle_encoder: {encoder_channels: [[16], [24]], output_channels: 24, norm_cfg: "${quick_norm}"}
backbone: {layer_nums: [1, 2], norm_cfg: "${quick_norm}"}
neck: {norm_cfg: "${quick_norm}"}
head:
  anchor_generator: {ranges: [[0.2, -6.2, -1.7, 12.6, 6.2, -1.7]]}
model:
  img_backbone: {base_channels: 8}
  pts_voxel_encoder: {norm_cfg: "${quick_norm}"}

train_dataloader:
  batch_size: 2
  dataset:
    type: GeneratedScenes
    size: 640
    pipeline:
      - {type: LoadAnnotations3D}
      - {type: Resize, scale: [128, 32]}
      - {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5}
val_dataloader:
  batch_size: 8
  dataset:
    type: GeneratedScenes
    size: 64
    seed: 1
    test_mode: true
    pipeline:
      - {type: Resize, scale: [128, 32]}

optim_wrapper:
  optimizer: {type: AdamW, lr: 8e-3, weight_decay: 0.01}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 20}
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 2}
