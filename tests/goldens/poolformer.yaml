_base_: _classification.yaml
model:
  backbone:
    type: PoolFormer
    arch: {layers: [1, 2, 1, 1], embed_dims: [4, 8, 12, 16]}
    drop_path_rate: 0.4
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 16, num_classes: 5}
