_base_: [../../configs/_base_/atss.yaml, _detection.yaml]
model:
  bbox_head:
    stacked_convs: 2
    norm_cfg: {type: GN, num_groups: 2}
    anchor_generator: {octave_base_scale: 4}
  test_cfg: {nms_pre: 50, max_per_img: 20}
