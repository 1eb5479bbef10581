# RetinaNet on a ResNet and a feature pyramid. A config that builds on this sets `classes`,
# `backbone`, `backbone_channels` and `pyramid_channels`.
_base_: dense_detector.yaml

model:
  type: RetinaNet
  neck: {add_extra_convs: on_input}
  bbox_head:
    type: RetinaHead
    anchor_generator:
      type: AnchorGenerator
      octave_base_scale: 4
      scales_per_octave: 3
      ratios: [0.5, 1.0, 2.0]
      strides: [8, 16, 32, 64, 128]
    loss_bbox: {type: L1Loss}
  train_cfg:
    assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.5, neg_iou_thr: 0.4}
    allowed_border: -1
    pos_weight: -1
