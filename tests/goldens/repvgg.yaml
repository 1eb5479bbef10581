_base_: _classification.yaml
model:
  backbone: {type: RepVGG, arch: B1g2, base_channels: 4}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 128, num_classes: 5}
