_base_: _segmentor.yaml
model:
  decode_head:
    type: FCNHead
    loss_decode:
      - {type: FocalLoss, alpha: [0.2, 0.4, 0.5, 0.7], class_weight: [0.5, 1, 1, 2]}
      - {type: LovaszLoss, reduction: none}
      - {type: LovaszLoss, per_image: true, classes: [0, 2], class_weight: [0.5, 1, 1, 2], loss_name: loss_each}
