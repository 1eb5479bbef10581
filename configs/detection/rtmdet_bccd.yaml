# A narrow RTMDet that learns blood cells in minutes on a CPU. The last epochs have no mosaics.
_base_: [../_base_/runtime.yaml, ../_base_/rtmdet.yaml, ../_base_/bccd_mosaic.yaml]

# From scratch, boxes that start with no size stay so for many epochs.
model: {bbox_head: {exp_on_reg: true}}

padding: {type: Pad, size: "${scale}", pad_val: {img: 114}}
train_dataloader:
  dataset:
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: CachedMosaic, img_scale: "${scale}"}
      - {type: RandomResize, scale: [512, 384], ratio_range: [0.75, 1.25], keep_ratio: true}
      - {type: RandomCrop, crop_size: "${scale}"}
      - {type: YOLOXHSVRandomAug}
      - {type: RandomFlip, prob: 0.5}
      - ${padding}
      - {type: PackDetInputs}

custom_hooks:
  - {type: EMAHook, ema_type: ExpMomentumEMA, momentum: 0.02, gamma: 50, update_buffers: true, priority: 49}
  - type: PipelineSwitchHook
    switch_epoch: 16
    switch_pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: RandomFlip, prob: 0.5}
      - ${padding}
      - {type: PackDetInputs}
