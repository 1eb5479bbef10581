# MVX-Net's recipe without the camera: SECOND on dynamic voxels.
_base_: [../_base_/voxel_detector.yaml, ../_base_/kitti.yaml]

head: {assign_per_class: false}
model:
  type: DynamicVoxelNet
  data_preprocessor: ${voxels}
  voxel_encoder: {type: DynamicSimpleVFE}
  middle_encoder: ${middle_encoder}
  backbone: ${backbone}
  neck: ${neck}
  bbox_head: ${head}
  train_cfg: ${teaching}
  test_cfg: ${selection}

train_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
  - {type: LoadAnnotations3D}
  - {type: GlobalRotScaleTrans, translation_std: 0.2}
  - {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5}
  - {type: ObjectRangeFilter, point_cloud_range: "${range}"}
val_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
