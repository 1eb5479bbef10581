_base_: _segmentor.yaml
model:
  decode_head: {type: PSAHead, mask_size: [5, 4]}
  auxiliary_head:
    {type: PSAHead, mask_size: [7, 7], shrink_factor: 3, in_channels: 32, channels: 8, num_classes: 4}
