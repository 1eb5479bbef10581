# Mask R-CNN with a ResNet-50 on COCO 2017.
_base_: [../_base_/runtime.yaml, ../_base_/mask_rcnn.yaml, ../_base_/coco_1x.yaml]

train_dataloader:
  dataset:
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations, with_mask: true}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: RandomFlip, prob: 0.5}
      - {type: PackDetInputs}
val_evaluator: {metric: [bbox, segm]}

optim_wrapper:
  optimizer: {lr: 0.02}
