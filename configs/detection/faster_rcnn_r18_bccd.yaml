# A small Faster R-CNN that learns blood cells in minutes on a CPU.
_base_: [../_base_/runtime.yaml, ../_base_/faster_rcnn.yaml, ../_base_/bccd.yaml]

model:
  rpn_head:
    anchor_generator: {scales: [4]}
  roi_head:
    bbox_roi_extractor: {finest_scale: 28}
    bbox_head: {fc_out_channels: 256}
  train_cfg:
    rpn_proposal: {nms_pre: 1000, max_per_img: 500}
    rcnn:
      sampler: {num: 256}
  test_cfg:
    rpn: {max_per_img: 300}
