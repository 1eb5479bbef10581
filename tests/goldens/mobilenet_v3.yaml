_base_: _classification.yaml
model:
  backbone: {type: MobileNetV3, arch: large}
  neck: {type: GlobalAveragePooling}
  head:
    {type: StackedLinearClsHead, in_channels: 960, mid_channels: [12], num_classes: 5,
     act_cfg: {type: HSwish}}
