_base_: [../../configs/_base_/beit_upernet.yaml, _segmentation.yaml]
norm: {type: BN}
width: 16
layers: 4
steps: 2000
window_stride: [32, 32]
model:
  backbone: {num_heads: 2, out_indices: [0, 1, 2, 3], drop_path_rate: 0.4}
  neck: {norm_cfg: {type: BN}}
  decode_head: {channels: 8}
  auxiliary_head: {channels: 4}
