# The second stage: the stream of keypoints alone. It reads no frames.
_base_: ../_base_/phoenix.yaml

frames: null
model:
  input_streams: [keypoint]
  keypoint_s3d: {pretrained_ckpt: "${kinetics_weights}"}
