_base_: _classification.yaml
model:
  backbone:
    type: ConvNeXt
    arch: {depths: [1, 2, 1, 1], channels: [4, 8, 8, 16]}
    drop_path_rate: 0.4
  neck: null
  head: {type: LinearClsHead, in_channels: 16, num_classes: 5}
