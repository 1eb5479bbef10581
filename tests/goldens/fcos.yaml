_base_: [../../configs/_base_/fcos.yaml, _detection.yaml]
model:
  bbox_head:
    stacked_convs: 2
    norm_cfg: {type: GN, num_groups: 2}
    regress_ranges: [[-1, 20], [20, 32], [32, 64], [64, 128], [128, 1e8]]
  test_cfg: {nms_pre: 50, score_thr: 0.6, max_per_img: 20}
