_base_: [../../configs/_base_/detr.yaml, _objects.yaml]
backbone: {type: ResNet, depth: 18, base_channels: 4, norm_eval: false, out_indices: [2]}
backbone_channels: [16]
width: 16
attention: {num_heads: 2}
feed_forward: {feedforward_channels: 24}
model:
  num_queries: 7
  encoder: {num_layers: 2}
  decoder: {num_layers: 2}
  positional_encoding: {num_feats: 8}
  test_cfg: {max_per_img: 5}
