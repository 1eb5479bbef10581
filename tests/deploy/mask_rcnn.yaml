# The demo of detection with masks, which no shipped demo has.
_base_: ../../configs/detection/demo.yaml
model:
  _delete_: true
  type: MaskRCNN
  data_preprocessor: {mean: [128], std: [64], pad_size_divisor: 16}
  backbone: {type: ResNet, depth: 18, base_channels: 16, num_stages: 3, norm_eval: false}
  neck: {type: FPN, out_channels: 32, start_level: 1, num_outs: 2}
  rpn_head:
    feat_channels: 32
    anchor_generator: {scales: [3], ratios: [1], strides: [8, 16]}
  roi_head:
    bbox_roi_extractor: {roi_layer: {output_size: 4}, featmap_strides: [8]}
    bbox_head: {fc_out_channels: 64}
    mask_head: {num_convs: 1, conv_out_channels: 8}
  train_cfg:
    rcnn:
      assigner: {pos_iou_thr: 0.5, neg_iou_thr: 0.5}
      sampler: {type: RandomSampler, num: 32, pos_fraction: 0.25}
train_dataloader:
  dataset:
    pipeline: [{type: LoadAnnotations, with_mask: true}]
train_cfg: {max_epochs: 2}
