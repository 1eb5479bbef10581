default_scope: mmpretrain
model:
  type: ImageClassifier
  data_preprocessor: {mean: [123.7, 116.3, 103.5], std: [58, 57, 59], to_rgb: true}
train_dataloader:
  batch_size: 4
  dataset: {type: GeneratedShapes, size: 8, image_size: 48}
