# A tiny BEiT that learns CamVid from scratch, in minutes on a CPU.
_base_: [../_base_/beit_upernet.yaml, ../_base_/camvid.yaml]

width: 64
layers: 4
window_stride: [64, 64]
steps: 800
interval: 400
warm_up: 50

model:
  backbone: {patch_size: 8, num_heads: 2, out_indices: [0, 1, 2, 3]}
  neck: {rescales: [2, 1, 0.5, 0.25]}
  decode_head: {channels: 32}
  auxiliary_head: {channels: 32}
optim_wrapper:
  optimizer: {lr: 3e-3}
