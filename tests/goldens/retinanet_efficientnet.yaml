_base_: retinanet.yaml
backbone:
  _delete_: true
  type: EfficientNet
  arch: b0
  out_indices: [2, 3, 4, 5]
  frozen_stages: 2
backbone_channels: [24, 40, 112, 320]
