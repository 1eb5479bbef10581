_base_: [../configs/_base_/beit_upernet.yaml, segmentation.yaml]

scale: [2560, 640]
crop: [640, 640]
window_stride: ${crop}
param_scheduler:
  - {type: LinearLR, start_factor: 1e-6, by_epoch: false, end: "${warm_up}"}
