default_scope: mmdet3d
range: [0, -6.4, -3, 12.8, 6.4, 1]
voxel: [0.2, 0.2, 0.1]
matching:
  {type: Max3DIoUAssigner, iou_calculator: {type: BboxOverlapsNearest3D}, pos_iou_thr: 0.35,
   neg_iou_thr: 0.2, min_pos_iou: 0.1}
model:
  type: DynamicMVXFasterRCNN
  data_preprocessor:
    type: Det3DDataPreprocessor
    mean: [103.0, 116.0, 123.0]
    std: [64.0, 64.0, 64.0]
    pad_size_divisor: 32
    voxel: true
    voxel_type: dynamic
    voxel_layer:
      {max_num_points: -1, max_voxels: [-1, -1], point_cloud_range: "${range}", voxel_size: "${voxel}"}
  img_backbone: {type: mmdet.ResNet, depth: 18, base_channels: 4, norm_eval: false}
  img_neck: {type: mmdet.FPN, in_channels: [4, 8, 16, 32], out_channels: 8, num_outs: 5}
  pts_voxel_encoder:
    type: DynamicVFE
    in_channels: 4
    feat_channels: [8, 8]
    with_cluster_center: true
    with_voxel_center: true
    point_cloud_range: ${range}
    voxel_size: ${voxel}
    fusion_layer:
      {type: PointFusion, img_channels: 8, pts_channels: 8, mid_channels: 8, out_channels: 8,
       img_levels: [0, 1, 2, 3, 4], align_corners: false}
  pts_middle_encoder: {type: SparseEncoder, in_channels: 8, sparse_shape: [41, 64, 64], output_channels: 8}
  pts_backbone: {type: SECOND, in_channels: 16, layer_nums: [1, 1], layer_strides: [1, 2], out_channels: [8, 16]}
  pts_neck: {type: SECONDFPN, in_channels: [8, 16], upsample_strides: [1, 2], out_channels: [8, 8]}
  pts_bbox_head:
    type: Anchor3DHead
    num_classes: 3
    in_channels: 16
    feat_channels: 16
    anchor_generator:
      type: Anchor3DRangeGenerator
      sizes: [[1.2, 0.6, 1.7], [3.9, 1.6, 1.56]]
      ranges: [[0.4, -6, -1.7, 12.4, 6, -1.7], [0.4, -6, -1.7, 12.4, 6, -1.7]]
      reshape_out: false
    loss_cls: {type: mmdet.FocalLoss, use_sigmoid: true}
  train_cfg:
    pts: {assigner: "${matching}", allowed_border: 0, pos_weight: -1}
  test_cfg:
    pts: {use_rotate_nms: true, nms_pre: 40, nms_thr: 0.1, score_thr: 0.1, min_bbox_size: 0, max_num: 10}
train_dataloader:
  batch_size: 2
  dataset:
    type: GeneratedScenes
    size: 8
    points_per_object: 60
    pipeline: [{type: LoadAnnotations3D}, {type: PointsRangeFilter, point_cloud_range: "${range}"}]
