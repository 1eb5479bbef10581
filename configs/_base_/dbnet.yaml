# DBNet on a ResNet-18, and its pipelines, for folders of images and of ICDAR's gt_*.txt files.
_base_: runtime.yaml
default_scope: mmocr

data_root: null
train: {img_path: train/images, ann_path: train/gt}
val: {img_path: val/images, ann_path: val/gt}
side: 640
test_scale: [1333, 736]

model:
  type: DBNet
  data_preprocessor:
    {type: TextDetDataPreprocessor, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375],
     bgr_to_rgb: true, pad_size_divisor: 32}
  backbone: {type: mmdet.ResNet, depth: 18, norm_eval: false, style: caffe}
  neck: {type: FPNC, in_channels: [64, 128, 256, 512], lateral_channels: 256}
  det_head:
    type: DBHead
    in_channels: 256
    module_loss: {type: DBModuleLoss}
    postprocessor: {type: DBPostprocessor, text_repr_type: quad}

load_image: {type: LoadImageFromFile, color_type: color_ignore_orientation}
load_polygons: {type: LoadOCRAnnotations, with_polygon: true, with_bbox: true, with_label: true}

train_dataloader:
  batch_size: 16
  sampler: {type: DefaultSampler, shuffle: true}
  dataset:
    type: IcdarFolderDataset
    data_root: ${data_root}
    data_prefix: ${train}
    pipeline:
      - ${load_image}
      - ${load_polygons}
      - {type: TorchVisionWrapper, op: ColorJitter, brightness: 0.1255, saturation: 0.5}
      - type: ImgAugWrapper
        args: [[Fliplr, 0.5], {cls: Affine, rotate: [-10, 10]}, [Resize, [0.5, 3.0]]]
      - {type: RandomCrop, min_side_ratio: 0.1}
      - {type: Resize, scale: ["${side}", "${side}"], keep_ratio: true}
      - {type: Pad, size: ["${side}", "${side}"]}
      - {type: PackTextDetInputs, meta_keys: [img_path, ori_shape, img_shape]}

val_dataloader:
  batch_size: 1
  sampler: {type: DefaultSampler, shuffle: false}
  dataset:
    type: IcdarFolderDataset
    data_root: ${data_root}
    data_prefix: ${val}
    test_mode: true
    pipeline:
      - ${load_image}
      - {type: Resize, scale: "${test_scale}", keep_ratio: true}
      - ${load_polygons}
      - {type: PackTextDetInputs, meta_keys: [img_path, ori_shape, img_shape, scale_factor]}
val_evaluator: {type: HmeanIOUMetric}
val_cfg: {}

default_hooks:
  checkpoint: {save_best: icdar/hmean, rule: greater}
