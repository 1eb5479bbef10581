# Loaders and the metric for a dataset in COCO's format. A config that builds on this sets
# `data_root`, `scale`, and `train` and `val`, each with its `annotations` file and `images` folder.
default_scope: mmdet

train_dataloader:
  batch_size: 2
  num_workers: 2
  sampler: {type: DefaultSampler, shuffle: true}
  batch_sampler: {type: AspectRatioBatchSampler}
  dataset:
    type: CocoDataset
    data_root: ${data_root}
    ann_file: ${train.annotations}
    data_prefix: {img: "${train.images}"}
    filter_cfg: {filter_empty_gt: true, min_size: 32}
    pipeline:
      - {type: LoadImageFromFile}
      - {type: LoadAnnotations}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: RandomFlip, prob: 0.5}
      - {type: PackDetInputs}

val_dataloader:
  batch_size: 1
  num_workers: 2
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    type: CocoDataset
    data_root: ${data_root}
    ann_file: ${val.annotations}
    data_prefix: {img: "${val.images}"}
    test_mode: true
    pipeline:
      - {type: LoadImageFromFile}
      - {type: Resize, scale: "${scale}", keep_ratio: true}
      - {type: PackDetInputs}
val_evaluator: {type: CocoMetric, ann_file: "${data_root}/${val.annotations}"}
val_cfg: {}
