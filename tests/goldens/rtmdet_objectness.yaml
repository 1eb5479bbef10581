_base_: rtmdet.yaml
model:
  bbox_head: {exp_on_reg: false, with_objectness: true, share_conv: false}
