_base_: _segmentor.yaml
model:
  backbone:
    {_delete_: true, type: UNet, base_channels: 2, num_stages: 4, strides: [1, 1, 2, 1],
     enc_num_convs: [2, 1, 2, 2], dec_num_convs: [2, 1, 2], downsamples: [true, true, false],
     enc_dilations: [1, 1, 1, 2], dec_dilations: [1, 2, 1]}
  decode_head:
    type: FCNHead
    in_channels: 2
    loss_decode: [{type: CrossEntropyLoss}, {type: DiceLoss, loss_weight: 3}]
