# BEiT-B under UPerNet, and its optimiser. It goes with mask_folders.yaml. A config that builds on
# this sets `window_stride`, the step of the sliding window.
norm: {type: SyncBN}
width: 768
layers: 12

model:
  type: EncoderDecoder
  data_preprocessor: ${preprocessor}
  backbone:
    type: BEiT
    img_size: ${crop}
    patch_size: 16
    embed_dims: ${width}
    num_layers: ${layers}
    num_heads: 12
    out_indices: [3, 5, 7, 11]
    drop_path_rate: 0.1
    norm_cfg: {type: LN, eps: 1e-6}
  neck: {type: Feature2Pyramid, embed_dim: "${width}", rescales: [4, 2, 1, 0.5]}
  decode_head:
    type: UPerHead
    in_channels: ["${width}", "${width}", "${width}", "${width}"]
    in_index: [0, 1, 2, 3]
    channels: 768
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
  auxiliary_head:
    type: FCNHead
    in_channels: ${width}
    in_index: 2
    channels: 256
    num_convs: 1
    concat_input: false
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
    loss_decode: {type: CrossEntropyLoss, loss_weight: 0.4}
  test_cfg: {mode: slide, crop_size: "${crop}", stride: "${window_stride}"}

optim_wrapper:
  optimizer: {type: AdamW, lr: 3e-5, weight_decay: 0.05}
  constructor: LayerDecayOptimizerConstructor
  paramwise_cfg: {num_layers: "${layers}", layer_decay_rate: 0.9}
warm_up: 1500
param_scheduler:
  - {type: LinearLR, start_factor: 1e-6, by_epoch: false, end: "${warm_up}"}
  - {type: PolyLR, power: 1, by_epoch: false, begin: "${warm_up}", end: "${steps}"}
