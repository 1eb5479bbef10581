# Loaders, loop and metric for images with masks. A config that builds on this sets each dataset's
# type and folders, and these:
#   data_root
#   classes    how many there are
#   scale      the long and the short side that an image is scaled to fit
#   crop       the height and width of a training crop
#   steps      the length of the run
#   interval   the steps from one validation and save to the next
default_scope: mmseg
ignored: 255

preprocessor:
  type: SegDataPreProcessor
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]
  bgr_to_rgb: true
  size: ${crop}
  seg_pad_val: ${ignored}

train_dataloader:
  batch_size: 4
  num_workers: 4
  sampler: {type: InfiniteSampler, shuffle: true}
  dataset:
    data_root: ${data_root}
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - {type: RandomResize, scale: "${scale}", ratio_range: [0.5, 2], keep_ratio: true}
      - {type: RandomCrop, crop_size: "${crop}", cat_max_ratio: 0.75, ignore_index: "${ignored}"}
      - {type: RandomFlip, prob: 0.5}
      - {type: PhotoMetricDistortion}
      - {type: PackSegInputs}

val_dataloader:
  batch_size: 1
  num_workers: 2
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    data_root: ${data_root}
    pipeline:
      - {type: LoadImageFromFile}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: LoadAnnotations}
      - {type: PackSegInputs}
val_evaluator: {type: IoUMetric, ignore_index: "${ignored}"}
val_cfg: {}

train_cfg: {type: IterBasedTrainLoop, max_iters: "${steps}", val_interval: "${interval}"}
log_processor: {by_epoch: false}
default_hooks:
  logger: {type: LoggerHook, interval: 50, log_metric_by_epoch: false}
  checkpoint:
    {type: CheckpointHook, by_epoch: false, interval: "${interval}", max_keep_ckpts: 2, save_best: mIoU}
runtime: {precision: auto}
