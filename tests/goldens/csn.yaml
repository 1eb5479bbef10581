_base_: ../../configs/_base_/csn.yaml
classes: 6
model:
  # Upstream normalises in float32 whatever the model's type.
  data_preprocessor: {mean: [128, 128, 128], std: [64, 64, 64]}
  backbone:
    {depth: 50, base_channels: 4, num_stages: 3, stage_blocks: [1, 1, 2], out_indices: [2],
     spatial_strides: [1, 2, 2], temporal_strides: [1, 2, 2], dilations: [1, 1, 1]}
  cls_head: {in_channels: 64}
  test_cfg: null
train_dataloader:
  batch_size: 3
  dataset:
    _delete_: true
    type: GeneratedActions
    size: 8
    pipeline: [{type: SampleFrames, clip_len: 8}, {type: DecordDecode}]
