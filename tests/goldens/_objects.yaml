# Four images of two sizes, for every detector.
default_scope: mmdet
classes: 3
annotations: {type: LoadAnnotations}
train_dataloader:
  batch_size: 4
  dataset:
    type: GeneratedObjects
    size: 8
    image_size: 112
    pipeline: ["${annotations}", {type: RandomChoiceResize, scales: [[128, 96], [96, 150]]}]
