# RetinaNet on a ResNet and a feature pyramid. A config that builds on this sets `classes`,
# `backbone`, `backbone_channels` and `pyramid_channels`.
model:
  type: RetinaNet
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
    start_level: 1
    add_extra_convs: on_input
    num_outs: 5
  bbox_head:
    type: RetinaHead
    num_classes: ${classes}
    in_channels: ${pyramid_channels}
    feat_channels: ${pyramid_channels}
    stacked_convs: 4
    anchor_generator:
      type: AnchorGenerator
      octave_base_scale: 4
      scales_per_octave: 3
      ratios: [0.5, 1.0, 2.0]
      strides: [8, 16, 32, 64, 128]
    loss_cls: {type: FocalLoss, use_sigmoid: true}
    loss_bbox: {type: L1Loss}
  train_cfg:
    assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.5, neg_iou_thr: 0.4}
    allowed_border: -1
    pos_weight: -1
  test_cfg:
    nms_pre: 1000
    min_bbox_size: 0
    score_thr: 0.05
    nms: {type: nms, iou_threshold: 0.5}
    max_per_img: 100
