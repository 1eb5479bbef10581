_base_: retinanet.yaml
backbone:
  _delete_: true
  type: SwinTransformer
  embed_dims: 4
  depths: [2, 2, 2, 2]
  num_heads: [1, 2, 2, 4]
  window_size: 5
  drop_path_rate: 0.4
  frozen_stages: 1
backbone_channels: [4, 8, 16, 32]
model: {test_cfg: {nms_pre: 300, max_per_img: 200}}
