# What RetinaNet, FCOS and ATSS share: five levels of a feature pyramid, a head with two towers and a
# focal loss, and the choice of the final boxes.
model:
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
    num_outs: 5
  bbox_head:
    num_classes: ${classes}
    in_channels: ${pyramid_channels}
    feat_channels: ${pyramid_channels}
    stacked_convs: 4
    loss_cls: {type: FocalLoss, use_sigmoid: true}
  test_cfg:
    nms_pre: 1000
    min_bbox_size: 0
    score_thr: 0.05
    nms: {type: nms, iou_threshold: 0.5}
    max_per_img: 100
