# ATSS on a ResNet and a feature pyramid. A config that builds on this sets `classes`, `backbone`,
# `backbone_channels` and `pyramid_channels`.
_base_: dense_detector.yaml

model:
  type: ATSS
  neck: {add_extra_convs: on_output}
  bbox_head:
    type: ATSSHead
    anchor_generator:
      type: AnchorGenerator
      octave_base_scale: 8
      scales_per_octave: 1
      ratios: [1.0]
      strides: [8, 16, 32, 64, 128]
    bbox_coder: {type: DeltaXYWHBBoxCoder, target_stds: [0.1, 0.1, 0.2, 0.2]}
    loss_bbox: {type: GIoULoss, loss_weight: 2}
  train_cfg:
    assigner: {type: ATSSAssigner, topk: 9}
    allowed_border: -1
    pos_weight: -1
  test_cfg:
    nms: {iou_threshold: 0.6}
