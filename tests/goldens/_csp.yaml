_base_: _objects.yaml
depth: 0.33
width: 0.0625
backbone_channels: [16, 32, 64]
pyramid_channels: 8
