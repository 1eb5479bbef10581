# DINO at four scales. A config that builds on this sets `classes`, a `backbone` with three outputs,
# and its `backbone_channels`.
attention: {embed_dims: 256, dropout: 0.0}
feed_forward: {embed_dims: 256, feedforward_channels: 2048}

model:
  type: DINO
  num_queries: 900
  with_box_refine: true
  as_two_stage: true
  data_preprocessor:
    type: DetDataPreprocessor
    mean: [123.675, 116.28, 103.53]
    std: [58.395, 57.12, 57.375]
    bgr_to_rgb: true
  backbone: ${backbone}
  neck:
    type: ChannelMapper
    in_channels: ${backbone_channels}
    out_channels: 256
    kernel_size: 1
    norm_cfg: {type: GN, num_groups: 32}
    act_cfg: null
    num_outs: 4
  encoder:
    num_layers: 6
    layer_cfg: {self_attn_cfg: "${attention}", ffn_cfg: "${feed_forward}"}
  decoder:
    num_layers: 6
    post_norm_cfg: null
    layer_cfg:
      self_attn_cfg: {embed_dims: 256, num_heads: 8, dropout: 0.0}
      cross_attn_cfg: ${attention}
      ffn_cfg: ${feed_forward}
  positional_encoding: {num_feats: 128, normalize: true, temperature: 20}
  bbox_head:
    type: DINOHead
    num_classes: ${classes}
    loss_cls: {type: FocalLoss, use_sigmoid: true}
  dn_cfg:
    group_cfg: {num_dn_queries: 100}
  train_cfg:
    assigner:
      type: HungarianAssigner
      match_costs:
        - {type: FocalLossCost, weight: 2}
        - {type: BBoxL1Cost, weight: 5, box_format: xywh}
        - {type: IoUCost, weight: 2}
  test_cfg: {max_per_img: 300}
