# The usual treatment of photographs: random crops to train on, and the centre to score.
image_size: 224
resize_to: 256

train_pipeline:
  - {type: LoadImageFromFile}
  - {type: RandomResizedCrop, scale: "${image_size}"}
  - {type: RandomFlip, prob: 0.5}
  - {type: PackInputs}
test_pipeline:
  - {type: LoadImageFromFile}
  - {type: ResizeEdge, scale: "${resize_to}"}
  - {type: CenterCrop, crop_size: "${image_size}"}
  - {type: PackInputs}

data_preprocessor:
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]
  to_rgb: true
