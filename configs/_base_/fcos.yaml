# FCOS on a ResNet and a feature pyramid. A config that builds on this sets `classes`, `backbone`,
# `backbone_channels` and `pyramid_channels`.
_base_: dense_detector.yaml

model:
  type: FCOS
  neck: {add_extra_convs: on_output, relu_before_extra_convs: true}
  bbox_head:
    type: FCOSHead
    strides: [8, 16, 32, 64, 128]
    loss_bbox: {type: IoULoss}
