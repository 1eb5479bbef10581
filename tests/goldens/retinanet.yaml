_base_: [../../configs/_base_/retinanet.yaml, _detection.yaml]
model:
  bbox_head: {stacked_convs: 2, anchor_generator: {octave_base_scale: 2}}
  test_cfg: {nms_pre: 50, max_per_img: 20}
