# RTMDet-tiny, with the pipeline of its recipe.
_base_: [../configs/_base_/rtmdet.yaml, detection.yaml]

depth: 0.167
width: 0.375
backbone_channels: [96, 192, 384]
pyramid_channels: 96

scale: [640, 640]
train_dataloader:
  batch_sampler: null
  dataset:
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - {type: CachedMosaic, img_scale: "${scale}", max_cached_images: 20, random_pop: false}
      - {type: RandomResize, scale: "${scale}", ratio_range: [1.0, 4.0], keep_ratio: true}
      - {type: RandomCrop, crop_size: "${scale}"}
      - {type: YOLOXHSVRandomAug}
      - {type: RandomFlip, prob: 0.5}
      - {type: Pad, size: "${scale}", pad_val: {img: 114}}
      - type: CachedMixUp
        img_scale: ${scale}
        ratio_range: [1.0, 1.0]
        max_cached_images: 10
        random_pop: false
        prob: 0.5
      - {type: PackDetInputs}
optim_wrapper:
  optimizer: {_delete_: true, type: AdamW, lr: 4e-3, weight_decay: 0.05}
