# The third stage: both streams, starting from the best of the other two.
_base_: ../_base_/phoenix.yaml

model:
  input_streams: [rgb, keypoint]
  s3d: {freeze_block: 1}
  pretrained_path_rgb: work_dirs/phoenix2014_video/checkpoints/best
  pretrained_path_keypoint: work_dirs/phoenix2014_keypoint/checkpoints/best
