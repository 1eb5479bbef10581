# A small ATSS that learns blood cells in minutes on a CPU.
_base_: [../_base_/runtime.yaml, ../_base_/atss.yaml, ../_base_/bccd.yaml]

model:
  bbox_head:
    stacked_convs: 2
    anchor_generator: {octave_base_scale: 4}
