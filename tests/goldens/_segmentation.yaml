default_scope: mmseg
classes: 4
ignored: 255
crop: [64, 64]
preprocessor:
  {type: SegDataPreProcessor, mean: [123.7, 116.3, 103.5], std: [58, 57, 59], bgr_to_rgb: true,
   size: "${crop}"}
train_dataloader:
  batch_size: 3
  dataset:
    type: GeneratedRegions
    size: 8
    pipeline: [{type: LoadAnnotations}, {type: Resize, scale: [64, 64]}]
