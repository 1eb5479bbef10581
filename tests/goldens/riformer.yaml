_base_: poolformer.yaml
model:
  backbone: {type: RIFormer}
