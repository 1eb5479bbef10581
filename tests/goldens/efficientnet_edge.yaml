_base_: _classification.yaml
model:
  backbone: {type: EfficientNet, arch: es, act_cfg: {type: ReLU}}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 1280, num_classes: 5}
