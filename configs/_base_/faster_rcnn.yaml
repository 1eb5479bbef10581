# Faster R-CNN on a ResNet and a feature pyramid. A config that builds on this sets `classes`,
# `backbone`, `backbone_channels` and `pyramid_channels`.
model:
  type: FasterRCNN
  data_preprocessor:
    type: DetDataPreprocessor
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
    bgr_to_rgb: true
    pad_size_divisor: 32
  backbone: ${backbone}
  neck:
    type: FPN
    in_channels: ${backbone_channels}
    out_channels: ${pyramid_channels}
    num_outs: 5
  rpn_head:
    type: RPNHead
    in_channels: ${pyramid_channels}
    feat_channels: ${pyramid_channels}
    anchor_generator:
      type: AnchorGenerator
      scales: [8]
      ratios: [0.5, 1.0, 2.0]
      strides: [4, 8, 16, 32, 64]
    loss_bbox: {type: L1Loss}
  roi_head:
    type: StandardRoIHead
    bbox_roi_extractor:
      type: SingleRoIExtractor
      roi_layer: {type: RoIAlign, output_size: 7}
      out_channels: ${pyramid_channels}
      featmap_strides: [4, 8, 16, 32]
    bbox_head:
      type: Shared2FCBBoxHead
      num_classes: ${classes}
      in_channels: ${pyramid_channels}
      fc_out_channels: 1024
      loss_bbox: {type: L1Loss}
  train_cfg:
    rpn:
      assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.7, neg_iou_thr: 0.3, min_pos_iou: 0.3}
      sampler: {type: RandomSampler, num: 256, pos_fraction: 0.5, add_gt_as_proposals: false}
      allowed_border: -1
      pos_weight: -1
    rpn_proposal:
      nms_pre: 2000
      min_bbox_size: 0
      nms: {type: nms, iou_threshold: 0.7}
      max_per_img: 1000
    rcnn:
      assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.5, neg_iou_thr: 0.5, match_low_quality: false}
      sampler: {type: RandomSampler, num: 512, pos_fraction: 0.25}
      pos_weight: -1
  test_cfg:
    rpn: {nms_pre: 1000, min_bbox_size: 0, nms: {type: nms, iou_threshold: 0.7}, max_per_img: 1000}
    rcnn: {score_thr: 0.05, nms: {type: nms, iou_threshold: 0.5}, max_per_img: 100}
