# MMDetection3D's recipe for MVX-Net, for 8 GPUs with 2 frames each. Its image branch is frozen in
# part, so it needs the weights of a 2D detector.
_base_: [../_base_/mvxnet.yaml, ../_base_/kitti.yaml]

load_from: https://download.openmmlab.com/mmdetection3d/pretrain_models/mvx_faster_rcnn_detectron2-caffe_20e_coco-pretrain_gt-sample_kitti-3-class_moderate-79.3_20200207-a4a6a3c7.pth

train_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
  - {type: LoadImageFromFile}
  - {type: LoadAnnotations3D}
  - {type: RandomResize, scale: [[640, 192], [2560, 768]], keep_ratio: true}
  - {type: GlobalRotScaleTrans, translation_std: 0.2}
  - {type: RandomFlip3D, flip_ratio_bev_horizontal: 0.5}
  - {type: PointsRangeFilter, point_cloud_range: "${range}"}
  - {type: ObjectRangeFilter, point_cloud_range: "${range}"}
  - {type: PointShuffle}
val_pipeline:
  - {type: LoadPointsFromFile, load_dim: 4, use_dim: 4}
  - {type: LoadImageFromFile}
  - {type: Resize, scale: [1280, 384], keep_ratio: true}
