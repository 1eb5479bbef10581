# Fine-tunes a small RetinaNet on your own boxes, in COCO's format. The classes are the annotations'.
# Set data_root, and whichever of the names below differ.
_base_: [../_base_/runtime.yaml, ../_base_/retinanet.yaml, ../_base_/coco_format.yaml]

data_root: data
train: {annotations: train.json, images: images}
val: {annotations: val.json, images: images}
scale: [448, 448]
epochs: 12
# ImageNet weights, which are fetched once. With null, it trains from scratch.
weights: https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors

classes: null
backbone: {type: ResNet, depth: 18, norm_eval: false, pretrained: "${weights}"}
backbone_channels: [64, 128, 256, 512]
pyramid_channels: 64
model:
  neck: {add_extra_convs: on_output}
  bbox_head: {stacked_convs: 2}

train_dataloader: {batch_size: 4}
val_evaluator: {classwise: true}
optim_wrapper:
  optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.05}
  clip_grad: {max_norm: 35}
param_scheduler:
  - {type: LinearLR, start_factor: 0.01, by_epoch: false, end: 30}
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: "${epochs}"}
