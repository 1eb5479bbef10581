_base_: vit.yaml
model:
  backbone: {img_size: 48, out_type: avg_featmap, final_norm: false, layer_scale_init_value: 0.1}
  head: {hidden_dim: 12}
  train_cfg:
    augments: [{type: CutMix, alpha: 1.0}]
