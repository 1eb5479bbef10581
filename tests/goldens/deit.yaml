_base_: vit.yaml
model:
  backbone: {type: DistilledVisionTransformer}
  head: {type: DeiTClsHead}
