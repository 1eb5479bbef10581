_base_: swin.yaml

model:
  backbone: {type: ConvNeXt, drop_path_rate: 0.1}
  neck: null
