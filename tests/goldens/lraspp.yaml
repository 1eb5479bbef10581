# Upstream needs a map of at least 49 x 49.
_base_: _segmentor.yaml
crop: [392, 400]
model:
  backbone: {_delete_: true, type: MobileNetV3, arch: small}
  decode_head:
    {type: LRASPPHead, in_channels: [16, 16, 576], in_index: [0, 1, 2], input_transform: multiple_select,
     branch_channels: [4, 6]}
train_dataloader:
  batch_size: 1
  dataset: {pipeline: [{type: LoadAnnotations}, {type: Resize, scale: [400, 392]}]}
