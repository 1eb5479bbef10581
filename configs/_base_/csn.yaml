# ir-CSN and its pipelines, for lists of videos with labels.
_base_: runtime.yaml
default_scope: mmaction

data_root: null
train: {list: train.txt, videos: ""}
val: {list: val.txt, videos: ""}
classes: null
clip: {clip_len: 32, frame_interval: 2}
short_side: 256
crop: 224

model:
  type: Recognizer3D
  data_preprocessor:
    {type: ActionDataPreprocessor, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375],
     format_shape: NCTHW}
  backbone:
    {type: ResNet3dCSN, depth: 152, pretrained: null, pretrained2d: false, with_pool2: false,
     bottleneck_mode: ir, zero_init_residual: false}
  cls_head: {type: I3DHead, num_classes: "${classes}", in_channels: 2048, average_clips: prob}
  test_cfg: {max_testing_views: 10}

train_dataloader:
  batch_size: 12
  sampler: {type: DefaultSampler, shuffle: true}
  dataset:
    type: VideoDataset
    data_root: ${data_root}
    ann_file: ${train.list}
    data_prefix: {video: "${train.videos}"}
    pipeline:
      - {type: DecordInit}
      - {type: SampleFrames, clip_len: "${clip.clip_len}", frame_interval: "${clip.frame_interval}"}
      - {type: DecordDecode}
      - {type: Resize, scale: [-1, "${short_side}"]}
      - {type: RandomResizedCrop}
      - {type: Resize, scale: ["${crop}", "${crop}"], keep_ratio: false}
      - {type: Flip, flip_ratio: 0.5}
      - {type: FormatShape, input_format: NCTHW}
      - {type: PackActionInputs}

val_dataloader:
  batch_size: 1
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    type: VideoDataset
    data_root: ${data_root}
    ann_file: ${val.list}
    data_prefix: {video: "${val.videos}"}
    pipeline:
      - {type: DecordInit}
      - {type: SampleFrames, clip_len: "${clip.clip_len}", frame_interval: "${clip.frame_interval}",
         test_mode: true}
      - {type: DecordDecode}
      - {type: Resize, scale: [-1, "${short_side}"]}
      - {type: CenterCrop, crop_size: "${crop}"}
      - {type: FormatShape, input_format: NCTHW}
      - {type: PackActionInputs}
val_evaluator: {type: AccMetric}
val_cfg: {}
