# A small FCOS that learns blood cells in minutes on a CPU.
_base_: [../_base_/runtime.yaml, ../_base_/fcos.yaml, ../_base_/bccd.yaml]

# The boxes are regressed in strides and from near their centres, which learns faster.
model:
  bbox_head:
    stacked_convs: 2
    center_sampling: true
    norm_on_bbox: true
    centerness_on_reg: true
    loss_bbox: {type: GIoULoss}
