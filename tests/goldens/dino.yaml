# The toolbox's DINO has only one width.
_base_: [../../configs/_base_/dino.yaml, _objects.yaml]
backbone: {type: ResNet, depth: 18, base_channels: 4, norm_eval: false, out_indices: [1, 2, 3]}
backbone_channels: [8, 16, 32]
attention: {num_heads: 2, num_points: 2, dropout: 0.1}
feed_forward: {feedforward_channels: 16}
model:
  num_queries: 12
  encoder: {num_layers: 1}
  decoder: {num_layers: 3}
  dn_cfg:
    group_cfg: {num_dn_queries: 7}
  test_cfg: {max_per_img: 10}
