_base_: csn.yaml
model:
  type: Recognizer2D
  data_preprocessor: {format_shape: NCHW}
  backbone: {_delete_: true, type: ResNet, depth: 18}
  cls_head: {type: TSNHead, in_channels: 512}
train_dataloader:
  dataset:
    pipeline: [{type: SampleFrames, clip_len: 1, num_clips: 3}, {type: DecordDecode}]
