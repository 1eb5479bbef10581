default_scope: mmaction
model:
  type: TwoStreamSLR
  s3d: {freeze_block: 1}
  visual_head: {hidden_size: 16, ff_size: 24, dropout: 0}
train_dataloader:
  batch_size: 2
  dataset:
    type: GeneratedSigns
    size: 8
    max_length: 2
    image_size: 32
    pipeline: [{type: StretchFrames}, {type: RawFrameDecode}]
