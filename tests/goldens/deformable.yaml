_base_: retinanet.yaml
backbone:
  depth: 50
  dcn: {type: DCN, deform_groups: 2}
  stage_with_dcn: [false, true, false, true]
backbone_channels: [16, 32, 64, 128]
