# DETR. A config that builds on this sets `classes`, a `backbone` with one output, and its
# `backbone_channels`.
width: 256
attention: {embed_dims: "${width}", num_heads: 8, dropout: 0.1}
feed_forward: {embed_dims: "${width}", feedforward_channels: 2048, ffn_drop: 0.1}

model:
  type: DETR
  num_queries: 100
  data_preprocessor:
    type: DetDataPreprocessor
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
    bgr_to_rgb: true
  backbone: ${backbone}
  neck:
    type: ChannelMapper
    in_channels: ${backbone_channels}
    out_channels: ${width}
    kernel_size: 1
    act_cfg: null
  encoder:
    num_layers: 6
    layer_cfg: {self_attn_cfg: "${attention}", ffn_cfg: "${feed_forward}"}
  decoder:
    num_layers: 6
    layer_cfg:
      {self_attn_cfg: "${attention}", cross_attn_cfg: "${attention}", ffn_cfg: "${feed_forward}"}
  positional_encoding: {num_feats: 128, normalize: true}
  bbox_head: {type: DETRHead, num_classes: "${classes}", embed_dims: "${width}"}
  train_cfg:
    assigner:
      type: HungarianAssigner
      match_costs:
        - {type: ClassificationCost, weight: 1}
        - {type: BBoxL1Cost, weight: 5, box_format: xywh}
        - {type: IoUCost, weight: 2}
  test_cfg: {max_per_img: 100}
