_base_: [../configs/_base_/segformer.yaml, segmentation.yaml]

scale: [2048, 512]
crop: [512, 512]
param_scheduler:
  - {type: LinearLR, start_factor: 1e-6, by_epoch: false, end: "${warm_up}"}
