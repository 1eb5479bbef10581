_base_: [../../configs/_base_/rtmdet.yaml, _csp.yaml]
model:
  bbox_head: {exp_on_reg: true}
  test_cfg: {nms_pre: 50, max_per_img: 20}
