_base_: voxel_detector.yaml

voxels: {mean: [102.9801, 115.9465, 122.7717], std: [1, 1, 1], pad_size_divisor: 32}
model:
  type: DynamicMVXFasterRCNN
  data_preprocessor: ${voxels}
  img_backbone: {type: mmdet.ResNet, depth: 50, style: caffe, frozen_stages: 1, norm_cfg: {type: BN, requires_grad: false}}
  # Without this BatchNorm, training diverges.
  img_neck: {type: mmdet.FPN, out_channels: 256, num_outs: 5, norm_cfg: {type: BN, requires_grad: false}}
  pts_voxel_encoder:
    type: DynamicVFE
    feat_channels: [64, 64]
    with_cluster_center: true
    with_voxel_center: true
    fusion_layer: {type: PointFusion, img_levels: [0, 1, 2, 3, 4], mid_channels: 128, out_channels: 128, align_corners: false}
  pts_middle_encoder: ${middle_encoder}
  pts_backbone: ${backbone}
  pts_neck: ${neck}
  pts_bbox_head: ${head}
  train_cfg: {pts: "${teaching}"}
  test_cfg: {pts: "${selection}"}
