_base_: swin.yaml

model:
  backbone: {type: VisionTransformer, arch: base, drop_path_rate: 0.1}
  neck: null
  head: {type: VisionTransformerClsHead}
