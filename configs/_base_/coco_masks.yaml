# The loaders and metrics of coco_format.yaml, with instance masks.
_base_: coco_format.yaml

train_dataloader:
  dataset:
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations, with_mask: true}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: RandomFlip, prob: 0.5}
      - {type: PackDetInputs}
val_evaluator: {metric: [bbox, segm]}
