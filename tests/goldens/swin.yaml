_base_: _classification.yaml
model:
  backbone:
    type: SwinTransformer
    arch: {embed_dims: 4, depths: [2, 2, 2, 1], num_heads: [1, 2, 2, 4]}
    img_size: 48
    patch_size: 2
    window_size: 3
    drop_path_rate: 0.4
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 32, num_classes: 5}
