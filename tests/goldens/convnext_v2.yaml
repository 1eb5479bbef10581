_base_: convnext.yaml
model:
  backbone: {use_grn: true, layer_scale_init_value: 0}
