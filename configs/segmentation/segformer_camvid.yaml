# A narrow SegFormer that learns CamVid from scratch, in minutes on a CPU.
_base_: [../_base_/segformer.yaml, ../_base_/camvid.yaml]

steps: 600
interval: 600
warm_up: 50

model:
  backbone: {embed_dims: 16, num_layers: [1, 1, 2, 1]}
  decode_head: {in_channels: [16, 32, 80, 128], channels: 48}
optim_wrapper:
  optimizer: {lr: 1e-3}
