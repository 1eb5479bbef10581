_base_: deformable.yaml
backbone:
  dcn: {type: DCNv2}
