# YOLOX. A config that builds on this sets `classes`, the factors `depth` and `width`, and the
# `backbone_channels` and `pyramid_channels` that follow from the width.
model:
  type: YOLOX
  data_preprocessor: {type: DetDataPreprocessor, pad_size_divisor: 32}
  backbone: {type: CSPDarknet, deepen_factor: "${depth}", widen_factor: "${width}"}
  neck:
    type: YOLOXPAFPN
    in_channels: ${backbone_channels}
    out_channels: ${pyramid_channels}
    num_csp_blocks: 1
  bbox_head:
    type: YOLOXHead
    num_classes: ${classes}
    in_channels: ${pyramid_channels}
    feat_channels: ${pyramid_channels}
  train_cfg:
    assigner: {type: SimOTAAssigner}
  test_cfg:
    score_thr: 0.01
    nms: {type: nms, iou_threshold: 0.65}
