# SegFormer-B0 and its optimizer. It goes with mask_folders.yaml.
norm: {type: SyncBN}

model:
  type: EncoderDecoder
  data_preprocessor: ${preprocessor}
  backbone:
    type: MixVisionTransformer
    embed_dims: 32
    num_layers: [2, 2, 2, 2]
    num_heads: [1, 2, 5, 8]
    drop_path_rate: 0.1
  decode_head:
    type: SegformerHead
    in_channels: [32, 64, 160, 256]
    in_index: [0, 1, 2, 3]
    channels: 256
    num_classes: ${classes}
    ignore_index: ${ignored}
    norm_cfg: ${norm}
  test_cfg: {mode: whole}

optim_wrapper:
  optimizer: {type: AdamW, lr: 6e-5, weight_decay: 0.01}
  paramwise_cfg:
    custom_keys: {norm: {decay_mult: 0}, head: {lr_mult: 10}}
warm_up: 1500
param_scheduler:
  - {type: LinearLR, start_factor: 1e-6, by_epoch: false, end: "${warm_up}"}
  - {type: PolyLR, power: 1, by_epoch: false, begin: "${warm_up}", end: "${steps}"}
