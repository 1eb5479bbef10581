_base_: _segmentor.yaml
model:
  backbone:
    {_delete_: true, type: SwinTransformer, embed_dims: 4, depths: [2, 2, 2, 2], num_heads: [1, 2, 2, 4],
     window_size: 3, drop_path_rate: 0.4}
  decode_head: {type: UPerHead, in_channels: [4, 8, 16, 32], in_index: [0, 1, 2, 3]}
