# Fine-tunes the last stage of a ConvNeXt-T that has learnt ImageNet. Keel fetches its weights.
_base_: flowers.yaml

epochs: 3
image_size: 160
resize_to: 182

model:
  backbone:
    _delete_: true
    type: ConvNeXt
    arch: tiny
    frozen_stages: 3
    init_cfg: {type: Pretrained, checkpoint: "hf://timm/convnext_tiny.fb_in1k"}
  neck: null
  head: {in_channels: 768}

optim_wrapper:
  optimizer: {lr: 3e-4}
param_scheduler:
  - {type: CosineAnnealingLR, convert_to_iter_based: true}
train_cfg: {val_interval: 3}
