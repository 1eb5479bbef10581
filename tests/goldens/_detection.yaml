default_scope: mmdet
classes: 3
backbone: {type: ResNet, depth: 18, base_channels: 4, norm_eval: false}
backbone_channels: [4, 8, 16, 32]
pyramid_channels: 8
train_dataloader:
  batch_size: 4
  dataset:
    type: GeneratedObjects
    size: 8
    image_size: 112
    pipeline: [{type: LoadAnnotations}, {type: RandomChoiceResize, scales: [[128, 96], [96, 150]]}]
