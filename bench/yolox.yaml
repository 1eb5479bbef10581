# YOLOX-s, with the pipeline of its recipe. All batches have one size, so that steps are alike.
_base_: [../configs/_base_/yolox.yaml, detection.yaml]

depth: 0.33
width: 0.5
backbone_channels: [128, 256, 512]
pyramid_channels: 128

scale: [640, 640]
border: [-320, -320]
train_dataloader:
  batch_sampler: null
  dataset:
    _delete_: true
    type: MultiImageMixDataset
    dataset:
      type: CocoDataset
      data_root: ${data_root}
      ann_file: ${train.annotations}
      data_prefix: {img: ""}
      metainfo: ${metainfo}
      pipeline: [{type: LoadImageFromFile}, {type: LoadAnnotations}]
    pipeline:
      - {type: Mosaic, img_scale: "${scale}"}
      - {type: RandomAffine, scaling_ratio_range: [0.1, 2], border: "${border}"}
      - {type: MixUp, img_scale: "${scale}", ratio_range: [0.8, 1.6]}
      - {type: YOLOXHSVRandomAug}
      - {type: RandomFlip, prob: 0.5}
      - {type: FilterAnnotations, keep_empty: false}
      - {type: PackDetInputs}
optim_wrapper:
  optimizer: {nesterov: true}
