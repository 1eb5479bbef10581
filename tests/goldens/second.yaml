default_scope: mmdet3d
range: [0, -6.4, -3, 12.8, 6.4, 1]
voxel: [0.2, 0.2, 0.1]
matching:
  {type: Max3DIoUAssigner, iou_calculator: {type: BboxOverlapsNearest3D}, pos_iou_thr: 0.35,
   neg_iou_thr: 0.2, min_pos_iou: 0.1}
model:
  type: VoxelNet
  data_preprocessor:
    type: Det3DDataPreprocessor
    voxel: true
    voxel_layer:
      {max_num_points: 2, max_voxels: [300, 400], point_cloud_range: "${range}", voxel_size: "${voxel}"}
  voxel_encoder: {type: HardSimpleVFE}
  middle_encoder: {type: SparseEncoder, in_channels: 4, sparse_shape: [41, 64, 64], output_channels: 8}
  backbone: {type: SECOND, in_channels: 16, layer_nums: [1, 1], layer_strides: [1, 2], out_channels: [8, 16]}
  neck: {type: SECONDFPN, in_channels: [8, 16], upsample_strides: [1, 2], out_channels: [8, 8]}
  bbox_head:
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
  train_cfg: {assigner: "${matching}", allowed_border: 0, pos_weight: -1}
  test_cfg: {use_rotate_nms: true, nms_pre: 40, nms_thr: 0.1, score_thr: 0.1, min_bbox_size: 0, max_num: 10}
train_dataloader:
  batch_size: 2
  dataset:
    type: GeneratedScenes
    size: 8
    points_per_object: 60
    pipeline: [{type: LoadAnnotations3D}, {type: PointsRangeFilter, point_cloud_range: "${range}"}]
