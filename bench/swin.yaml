_base_: resnet50.yaml

model:
  backbone: {_delete_: true, type: SwinTransformer, arch: tiny, drop_path_rate: 0.2}
  head: {in_channels: 768}
optim_wrapper:
  optimizer: {_delete_: true, type: AdamW, lr: 1e-4, weight_decay: 0.05}
