# The first stage: the stream of frames alone, from S3D's weights for Kinetics-400.
_base_: ../_base_/phoenix.yaml

keypoints: null
model:
  input_streams: [rgb]
  s3d: {pretrained_ckpt: "${kinetics_weights}", freeze_block: 1}
