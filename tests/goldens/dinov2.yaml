_base_: vit.yaml
model:
  backbone: {layer_scale_init_value: 1.0e-5, layer_cfgs: {ffn_type: swiglu_fused}}
