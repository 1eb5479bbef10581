# A small Vision Transformer from scratch on the flowers, with the augmentations of DeiT's recipe.
_base_: flowers.yaml

epochs: 40
image_size: 64
resize_to: 72

model:
  backbone:
    _delete_: true
    type: VisionTransformer
    arch: {embed_dims: 96, num_layers: 4, num_heads: 3, feedforward_channels: 192}
    img_size: ${image_size}
    patch_size: 8
    drop_path_rate: 0.1
  neck: null
  head:
    type: VisionTransformerClsHead
    in_channels: 96
    loss: {type: LabelSmoothLoss, label_smooth_val: 0.1, mode: original}
  init_cfg: {type: TruncNormal, layer: Linear, std: 0.02}
  train_cfg:
    augments: [{type: Mixup, alpha: 0.8}, {type: CutMix, alpha: 1.0}]

train_pipeline:
  - {type: LoadImageFromFile}
  - {type: RandomResizedCrop, scale: "${image_size}"}
  - {type: RandomFlip, prob: 0.5}
  - {type: RandAugment, policies: timm_increasing, num_policies: 2, magnitude_level: 9, magnitude_std: 0.5}
  - {type: RandomErasing, erase_prob: 0.25, mode: rand}
  - {type: PackInputs}
