_base_: mask_rcnn.yaml
box_head:
  type: Shared2FCBBoxHead
  num_classes: 3
  in_channels: 8
  fc_out_channels: 16
  reg_class_agnostic: true
model:
  type: CascadeRCNN
  roi_head:
    type: CascadeRoIHead
    num_stages: 3
    stage_loss_weights: [1, 0.5, 0.25]
    bbox_head:
      - {type: Shared2FCBBoxHead, num_classes: 3, in_channels: 8, fc_out_channels: 16}
      - ${box_head}
      - ${box_head}
  # The later stages take all their candidates, which the toolbox has in another order.
  train_cfg:
    rcnn:
      - assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.3, neg_iou_thr: 0.3}
        sampler: {type: RandomSampler, num: 16, pos_fraction: 0.5}
        mask_size: 28
        pos_weight: -1
      - assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.4, neg_iou_thr: 0.4, match_low_quality: false}
        sampler: {type: RandomSampler, num: 64, pos_fraction: 0.5}
        mask_size: 28
        pos_weight: -1
      - assigner: {type: MaxIoUAssigner, pos_iou_thr: 0.5, neg_iou_thr: 0.4, match_low_quality: false}
        sampler: {type: RandomSampler, num: 64, pos_fraction: 0.5}
        mask_size: 28
        pos_weight: -1
