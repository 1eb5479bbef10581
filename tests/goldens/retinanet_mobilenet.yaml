_base_: retinanet.yaml
backbone:
  _delete_: true
  type: MobileNetV2
  widen_factor: 0.25
backbone_channels: [8, 8, 24, 1280]
