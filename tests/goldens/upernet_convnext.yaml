_base_: _segmentor.yaml
model:
  backbone:
    {_delete_: true, type: mmpretrain.ConvNeXt, arch: {depths: [1, 2, 1, 1], channels: [4, 8, 8, 16]},
     out_indices: [0, 1, 2, 3], gap_before_final_norm: false}
  decode_head: {type: UPerHead, in_channels: [4, 8, 8, 16], in_index: [0, 1, 2, 3]}
