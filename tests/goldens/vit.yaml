_base_: _classification.yaml
model:
  backbone:
    type: VisionTransformer
    arch: {embed_dims: 16, num_layers: 3, num_heads: 2, feedforward_channels: 24}
    img_size: 32
    patch_size: 8
    drop_path_rate: 0.4
  data_preprocessor: {num_classes: 5}
  neck: null
  head:
    type: VisionTransformerClsHead
    in_channels: 16
    num_classes: 5
    loss: {type: LabelSmoothLoss, label_smooth_val: 0.1, mode: original}
  train_cfg:
    augments: [{type: Mixup, alpha: 0.8}]
