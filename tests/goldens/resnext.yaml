_base_: _classification.yaml
model:
  backbone: {type: ResNeXt, depth: 50, stem_channels: 4, base_channels: 4, groups: 2, width_per_group: 3}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 128, num_classes: 5}
