# The recipe for KITTI on generated scans, from random weights. Every image has the size that the
# recipe tests at, so that the steps are alike. MMDetection3D needs what Keel would infer.
_base_: ../configs/detection3d/mvxnet_kitti.yaml

load_from: null
model:
  img_neck: {in_channels: [256, 512, 1024, 2048]}
  pts_voxel_encoder:
    voxel_size: [0.05, 0.05, 0.1]
    point_cloud_range: ${range}
    fusion_layer: {img_channels: 256, pts_channels: 64}
middle_encoder: {in_channels: 128, sparse_shape: [41, 1600, 1408]}
backbone: {in_channels: 256}
neck: {in_channels: [128, 256]}
head:
  num_classes: 3
  in_channels: 512
  feat_channels: 512
  anchor_generator: {reshape_out: false}
  loss_cls: {type: mmdet.FocalLoss, use_sigmoid: true}
teaching:
  pos_weight: -1
  assigner:
    - &small {type: Max3DIoUAssigner, iou_calculator: {type: BboxOverlapsNearest3D}, pos_iou_thr: 0.35, neg_iou_thr: 0.2, min_pos_iou: 0.2}
    - *small
    - {<<: *small, pos_iou_thr: 0.6, neg_iou_thr: 0.45, min_pos_iou: 0.45}

data_root: null  # ./dev bench generates the scans beside the folder that it sets this to.
train: all.pkl
train_pipeline:
  - {type: LoadPointsFromFile, coord_type: LIDAR, load_dim: 4, use_dim: 4}
  - {type: LoadImageFromFile}
  - {type: LoadAnnotations3D}
  - {type: Resize, scale: [1280, 384], keep_ratio: true}
  - {type: GlobalRotScaleTrans, translation_std: 0.2}
  - {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5}
  - {type: PointsRangeFilter, point_cloud_range: "${range}"}
  - {type: ObjectRangeFilter, point_cloud_range: "${range}"}
  - {type: PointShuffle}
  - {type: Pack3DDetInputs, keys: [points, img, gt_bboxes_3d, gt_labels_3d]}
train_dataloader:
  sampler: {type: InfiniteSampler}
  dataset:
    dataset:
      data_root: ${data_root}/../kitti
      data_prefix: {pts: training/velodyne, img: training/image_2}
      modality: {use_lidar: true, use_camera: true}

param_scheduler:
  - {type: LinearLR, start_factor: 0.1, by_epoch: false, end: 1000}
steps: 6
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
val_dataloader: null
val_evaluator: null
val_cfg: null
auto_scale_lr: null
randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
