_base_: [../../configs/_base_/mask_rcnn.yaml, _detection.yaml]
annotations: {with_mask: true}
model:
  rpn_head: {anchor_generator: {scales: [4]}}
  roi_head:
    bbox_roi_extractor: {finest_scale: 16}
    bbox_head: {fc_out_channels: 16}
    mask_roi_extractor: {finest_scale: 16}
    mask_head: {num_convs: 2}
  train_cfg:
    rpn: {sampler: {num: 32}}
    rpn_proposal: {nms_pre: 100, max_per_img: 100}
    rcnn: {sampler: {num: 16}}
  test_cfg:
    rpn: {nms_pre: 50, max_per_img: 50}
    rcnn: {max_per_img: 20}
