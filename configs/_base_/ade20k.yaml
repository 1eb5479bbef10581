# ADE20K's 150 classes, as in the scene parsing challenge of 2016.
_base_: mask_folders.yaml

data_root: data/ade/ADEChallengeData2016
classes: 150
train_dataloader:
  dataset:
    type: ADE20KDataset
    data_prefix: {img_path: images/training, seg_map_path: annotations/training}
val_dataloader:
  dataset:
    type: ADE20KDataset
    data_prefix: {img_path: images/validation, seg_map_path: annotations/validation}
auto_scale_lr: {base_batch_size: 16}
