_base_: [../configs/_base_/dino.yaml, detection.yaml]

backbone: {out_indices: [1, 2, 3], norm_cfg: {type: BN, requires_grad: false}}
backbone_channels: [512, 1024, 2048]
optim_wrapper:
  optimizer: {_delete_: true, type: AdamW, lr: 1e-4, weight_decay: 1e-4}
  clip_grad: {max_norm: 0.1}
