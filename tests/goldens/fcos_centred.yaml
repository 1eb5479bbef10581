_base_: fcos.yaml
model:
  bbox_head:
    center_sampling: true
    center_sample_radius: 1
    norm_on_bbox: true
    centerness_on_reg: true
    conv_bias: true
    loss_bbox: {type: GIoULoss}
