# RTMDet. A config that builds on this sets `classes`, the factors `depth` and `width`, and the
# `backbone_channels` and `pyramid_channels` that follow from the width.
norm: {type: BN}
activation: {type: SiLU}

model:
  type: RTMDet
  data_preprocessor:
    type: DetDataPreprocessor
    mean: [103.53, 116.28, 123.675]
    std: [57.375, 57.12, 58.395]
    pad_size_divisor: 32
  backbone:
    type: CSPNeXt
    deepen_factor: ${depth}
    widen_factor: ${width}
    norm_cfg: ${norm}
    act_cfg: ${activation}
  neck:
    type: CSPNeXtPAFPN
    in_channels: ${backbone_channels}
    out_channels: ${pyramid_channels}
    num_csp_blocks: 1
    norm_cfg: ${norm}
    act_cfg: ${activation}
  bbox_head:
    type: RTMDetSepBNHead
    num_classes: ${classes}
    in_channels: ${pyramid_channels}
    feat_channels: ${pyramid_channels}
    stacked_convs: 2
    with_objectness: false
    anchor_generator: {type: MlvlPointGenerator, offset: 0, strides: [8, 16, 32]}
    bbox_coder: {type: DistancePointBBoxCoder}
    loss_cls: {type: QualityFocalLoss, use_sigmoid: true}
    loss_bbox: {type: GIoULoss, loss_weight: 2}
    norm_cfg: ${norm}
    act_cfg: ${activation}
  train_cfg:
    assigner: {type: DynamicSoftLabelAssigner}
    allowed_border: -1
    pos_weight: -1
  test_cfg:
    nms_pre: 30000
    min_bbox_size: 0
    score_thr: 0.001
    nms: {type: nms, iou_threshold: 0.65}
    max_per_img: 300
