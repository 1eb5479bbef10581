_base_: _classification.yaml
model:
  backbone: {type: MobileNetV2, widen_factor: 0.25}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 1280, num_classes: 5}
