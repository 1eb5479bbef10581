# A light UPerNet on a MobileNetV3, for a CPU. `trainer init` writes a config that builds on this one.
_base_: ../_base_/starter.yaml
default_scope: mmseg
_limits: {samples_seen: 8000, epochs: [8, 100], long_side: [128, 512]}

weights: hf://timm/mobilenetv3_large_100.ra_in1k
scale: [320, 256]
crop: [224, 224]
binarize: null
batch_size: 8
lr: 2e-3

model:
  type: EncoderDecoder
  data_preprocessor: {mean: "${mean}", std: "${std}", bgr_to_rgb: true, size: "${crop}"}
  backbone:
    type: mmpretrain.MobileNetV3
    arch: large
    norm_cfg: {type: BN, eps: 1e-3, momentum: 0.1}  # Upstream's 0.01 lags too far behind in a short run.
    out_indices: [3, 6, 12, 15]
    pretrained: ${weights}
    frozen_stages: ${frozen_stages}
  decode_head:
    type: UPerHead
    in_index: [0, 1, 2, 3]
    channels: 48
    pool_scales: [1, 2]
    norm_cfg: {type: BN}
    # From upstream's 0.01, every channel may turn to the most frequent class, and stay there.
    init_cfg: {type: Normal, std: 0.15, override: {name: conv_seg}}

loading: {type: LoadAnnotations, binarize: "${binarize}"}
train_pipeline:
  - {type: LoadImageFromFile}
  - ${loading}
  - {type: RandomResize, scale: "${scale}", ratio_range: [0.75, 1.5], keep_ratio: true}
  - {type: RandomCrop, crop_size: "${crop}", cat_max_ratio: 0.75}
  - {type: RandomFlip, prob: 0.5}
  - {type: PhotoMetricDistortion}
test_pipeline:
  - {type: LoadImageFromFile}
  - {type: Resize, scale: "${scale}", keep_ratio: true}
  - ${loading}

val_dataloader: {batch_size: 1}
val_evaluator: {type: IoUMetric}
default_hooks:
  checkpoint: {save_best: mIoU}
