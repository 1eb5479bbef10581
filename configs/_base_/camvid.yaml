# CamVid's street scenes in the 11 classes of SegNet's authors, at 240 x 180 pixels.
_base_: mask_folders.yaml

data_root: data/camvid
classes: 11
ignored: 11
metainfo:
  classes:
    [Sky, Building, Pole, Road, Pavement, Tree, SignSymbol, Fence, Car, Pedestrian, Bicyclist]
scale: [240, 180]
crop: [128, 128]

train_dataloader:
  batch_size: 8
  num_workers: 1
  dataset:
    type: BaseSegDataset
    metainfo: ${metainfo}
    data_prefix: {img_path: train, seg_map_path: trainannot}
val_dataloader:
  num_workers: 1
  dataset:
    type: BaseSegDataset
    metainfo: ${metainfo}
    data_prefix: {img_path: val, seg_map_path: valannot}
