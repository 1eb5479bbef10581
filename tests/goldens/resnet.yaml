_base_: _classification.yaml
model:
  backbone: {type: ResNet, depth: 50, stem_channels: 4, base_channels: 2}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 64, num_classes: 5}
