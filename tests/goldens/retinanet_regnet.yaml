_base_: retinanet.yaml
backbone:
  _delete_: true
  type: RegNet
  arch: {w0: 8, wa: 9, wm: 2, group_w: 4, depth: 7, bot_mul: 1}
  frozen_stages: 1
backbone_channels: [8, 16, 32, 64]
