# A narrow YOLOX that learns blood cells in minutes on a CPU. The last epochs have no mosaics.
_base_: [../_base_/runtime.yaml, ../_base_/yolox.yaml, ../_base_/bccd_mosaic.yaml]

train_dataloader:
  dataset:
    _delete_: true
    type: MultiImageMixDataset
    dataset:
      type: CocoDataset
      data_root: ${data_root}
      ann_file: ${train.annotations}
      data_prefix: {img: "${train.images}"}
      metainfo: ${metainfo}
      pipeline:
        - {type: LoadImageFromFile}
        - {type: LoadAnnotations}
        - {type: Resize, scale: "${scale}", keep_ratio: true}
    pipeline:
      - {type: Mosaic, img_scale: "${scale}"}
      - {type: RandomAffine, scaling_ratio_range: [0.75, 1.25], border: [-128, -96]}
      - {type: YOLOXHSVRandomAug}
      - {type: RandomFlip, prob: 0.5}
      - {type: FilterAnnotations, keep_empty: false}
      - {type: PackDetInputs}

custom_hooks:
  - {type: YOLOXModeSwitchHook, num_last_epochs: 3, priority: 48}
  - {type: EMAHook, ema_type: ExpMomentumEMA, momentum: 0.02, gamma: 50, update_buffers: true, priority: 49}
