# Fine-tunes a MobileNetV3 on a CPU. `trainer init` writes a config that builds on this one.
_base_: ../_base_/starter.yaml
default_scope: mmpretrain
_limits: {samples_seen: 6000, epochs: [3, 40]}

weights: hf://timm/mobilenetv3_large_100.ra_in1k
image_size: 224
batch_size: 16
lr: 5e-4

model:
  type: ImageClassifier
  data_preprocessor: {mean: "${mean}", std: "${std}", to_rgb: true}
  backbone:
    type: MobileNetV3
    arch: large
    norm_cfg: {type: BN, eps: 1e-3, momentum: 0.1}  # Upstream's 0.01 lags too far behind in a short run.
    pretrained: ${weights}
    frozen_stages: ${frozen_stages}
  head:
    loss: {type: LabelSmoothLoss, label_smooth_val: 0.1, mode: original}

train_pipeline:
  - {type: LoadImageFromFile}
  - {type: RandomResizedCrop, scale: "${image_size}", crop_ratio_range: [0.35, 1], backend: pillow}
  - {type: RandomFlip, prob: 0.5}
test_pipeline:
  - {type: LoadImageFromFile}
  - {type: ResizeEdge, scale: "${image_size}", backend: pillow}
  - {type: CenterCrop, crop_size: "${image_size}"}

val_dataloader: {batch_size: 16}
val_evaluator: {type: Accuracy}
