_base_: _objects.yaml
backbone: {type: ResNet, depth: 18, base_channels: 4, norm_eval: false}
backbone_channels: [4, 8, 16, 32]
pyramid_channels: 8
