_base_: second.yaml
voxel: [0.8, 0.8, 4]
model:
  data_preprocessor: {voxel_layer: {max_num_points: 6, max_voxels: [120, 160]}}
  voxel_encoder:
    {type: PillarFeatureNet, in_channels: 4, feat_channels: [8, 16], point_cloud_range: "${range}",
     voxel_size: "${voxel}"}
  middle_encoder: {_delete_: true, type: PointPillarsScatter, in_channels: 16, output_shape: [16, 16]}
  bbox_head:
    anchor_generator: {type: AlignedAnchor3DRangeGenerator}
