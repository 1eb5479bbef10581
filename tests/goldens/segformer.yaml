_base_: _segmentor.yaml
model:
  backbone:
    {_delete_: true, type: MixVisionTransformer, embed_dims: 4, num_layers: [1, 2, 1, 1],
     num_heads: [1, 2, 3, 4], drop_path_rate: 0.4}
  decode_head: {type: SegformerHead, in_channels: [4, 8, 12, 16], in_index: [0, 1, 2, 3]}
