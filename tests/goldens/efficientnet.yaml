_base_: _classification.yaml
model:
  backbone: {type: EfficientNet, arch: b0, drop_path_rate: 0.4}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 1280, num_classes: 5}
