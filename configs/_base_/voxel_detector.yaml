# The parts that MVX-Net shares with its form for lidar alone. Each size of anchor is for the class
# in its place: Pedestrian, Cyclist, Car.
_base_: runtime.yaml
default_scope: mmdet3d

range: [0, -40, -3, 70.4, 40, 1]
voxels:
  type: Det3DDataPreprocessor
  voxel: true
  voxel_type: dynamic
  voxel_layer: {max_num_points: -1, max_voxels: [-1, -1], point_cloud_range: "${range}", voxel_size: [0.05, 0.05, 0.1]}
middle_encoder: {type: SparseEncoder}
backbone: {type: SECOND, layer_nums: [5, 5], layer_strides: [1, 2], out_channels: [128, 256]}
neck: {type: SECONDFPN, upsample_strides: [1, 2], out_channels: [256, 256]}
head:
  type: Anchor3DHead
  assign_per_class: true
  anchor_generator:
    type: Anchor3DRangeGenerator
    sizes: [[0.8, 0.6, 1.73], [1.76, 0.6, 1.73], [3.9, 1.6, 1.56]]
    rotations: [0, 1.57]
    ranges:
      - [0, -40, -0.6, 70.4, 40, -0.6]
      - [0, -40, -0.6, 70.4, 40, -0.6]
      - [0, -40, -1.78, 70.4, 40, -1.78]
teaching:
  assigner:
    - {pos_iou_thr: 0.35, neg_iou_thr: 0.2, min_pos_iou: 0.2}
    - {pos_iou_thr: 0.35, neg_iou_thr: 0.2, min_pos_iou: 0.2}
    - {pos_iou_thr: 0.6, neg_iou_thr: 0.45, min_pos_iou: 0.45}
selection: {nms_pre: 100, score_thr: 0.1, nms_thr: 0.01, max_num: 50}

val_evaluator: {type: KittiMetric}
