# RTMDet's head on a MobileNetV3, for a CPU. `trainer init` writes a config that builds on this one.
_base_: ../_base_/starter.yaml
default_scope: mmdet
_limits: {samples_seen: 6000, epochs: [12, 100], long_side: [320, 640], object_side: 30}

weights: hf://timm/mobilenetv3_large_100.ra_in1k
scale: [320, 256]
batch_size: 8
lr: 2e-3
with_mask: false

model:
  type: RTMDet
  data_preprocessor: {mean: "${mean}", std: "${std}", bgr_to_rgb: true, pad_size_divisor: 32}
  backbone:
    type: mmpretrain.MobileNetV3
    arch: large
    norm_cfg: {type: BN, eps: 1e-3, momentum: 0.1}  # Upstream's 0.01 lags too far behind in a short run.
    out_indices: [6, 12, 15]
    pretrained: ${weights}
    frozen_stages: ${frozen_stages}
  neck: {type: FPN, out_channels: 64, num_outs: 3, norm_cfg: {type: BN}}
  bbox_head:
    type: RTMDetSepBNHead
    feat_channels: ${model.neck.out_channels}
    stacked_convs: 2
    exp_on_reg: true
    with_objectness: false
    anchor_generator: {type: MlvlPointGenerator, offset: 0, strides: [8, 16, 32]}
    bbox_coder: {type: DistancePointBBoxCoder}
    loss_cls: {type: QualityFocalLoss, use_sigmoid: true}
    loss_bbox: {type: GIoULoss, loss_weight: 2}
    norm_cfg: {type: BN}
    act_cfg: {type: SiLU}
  train_cfg:
    assigner: {type: DynamicSoftLabelAssigner}
  test_cfg: {nms_pre: 1000, score_thr: 0.01, nms: {iou_threshold: 0.65}, max_per_img: 300}

loading: {type: LoadAnnotations, with_mask: "${with_mask}"}
fitting: {type: Resize, scale: "${scale}", keep_ratio: true}
train_pipeline:
  - {type: LoadImageFromFile}
  - ${loading}
  - type: RandomChoice
    transforms:
      - - {type: RandomResize, scale: "${scale}", ratio_range: [0.7, 1.4], keep_ratio: true}
      - - ${fitting}
        - {type: CachedMosaic, img_scale: "${scale}"}
        - {type: RandomResize, scale: "${scale}", ratio_range: [1.2, 2.6], keep_ratio: true}
  - {type: RandomCrop, crop_size: "${scale}", allow_negative_crop: true, recompute_bbox: "${with_mask}"}
  - {type: YOLOXHSVRandomAug}
  - {type: RandomFlip, prob: 0.5}
test_pipeline: [{type: LoadImageFromFile}, "${loading}", "${fitting}"]

val_dataloader: {batch_size: 1}
val_evaluator: {type: CocoMetric, classwise: true}
