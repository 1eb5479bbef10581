_base_: [../configs/_base_/mask_rcnn.yaml, detection.yaml]

train_dataloader:
  dataset:
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations, with_mask: true}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: RandomFlip, prob: 0.5}
      - {type: PackDetInputs}
