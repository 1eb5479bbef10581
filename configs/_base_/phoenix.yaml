# What SLRT's three stages on Phoenix-2014 share, on its files as it distributes them.
_base_: runtime.yaml
default_scope: mmaction

data_root: data/phoenix-2014
frames: phoenix-2014-videos.zip
keypoints: phoenix-2014-keypoints.pkl
use_keypoints: [pose, mouth_half, hand, face_others_1_3]
lists: {train: phoenix-2014.train, val: phoenix-2014.dev, test: phoenix-2014.test}
vocabulary: gloss2ids.pkl
cleanup: phoenix-2014
side: 224
stretch: [0.5, 1.5]
max_frames: 400
kinetics_weights: pretrain/S3D_kinetics400.pt

model:
  type: TwoStreamSLR

resize: {type: Resize, scale: ["${side}", "${side}"], keep_ratio: false}
train_dataloader:
  batch_size: 1
  dataset:
    type: SignDataset
    data_root: ${data_root}
    ann_file: ${lists.train}
    gloss2id_file: ${vocabulary}
    data_prefix: {img: "${frames}"}
    keypoint_file: ${keypoints}
    use_keypoints: ${use_keypoints}
    raw_size: [260, 210]
    pipeline:
      - {type: StretchFrames, ratio_range: "${stretch}", max_frames: "${max_frames}"}
      - {type: RawFrameDecode}
      - {type: RandomResizedCrop, area_range: [0.7, 1], aspect_ratio_range: [0.75, 1.3]}
      - ${resize}
      - type: RandomApply
        prob: 0.3
        # In MMAction2's unit, 0.07 is SLRT's tenth of the colour circle.
        transforms: [{type: ColorJitter, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.07}]

test_pipeline: [{type: StretchFrames}, {type: RawFrameDecode}, "${resize}"]
val_dataloader:
  dataset:
    {type: SignDataset, data_root: "${data_root}", ann_file: "${lists.val}",
     gloss2id_file: "${vocabulary}", data_prefix: {img: "${frames}"}, keypoint_file: "${keypoints}",
     use_keypoints: "${use_keypoints}", raw_size: [260, 210], pipeline: "${test_pipeline}"}
val_evaluator: {type: WERMetric, cleanup: "${cleanup}"}
test_dataloader:
  dataset:
    {type: SignDataset, data_root: "${data_root}", ann_file: "${lists.test}",
     gloss2id_file: "${vocabulary}", data_prefix: {img: "${frames}"}, keypoint_file: "${keypoints}",
     use_keypoints: "${use_keypoints}", raw_size: [260, 210], pipeline: "${test_pipeline}"}
test_evaluator: {type: WERMetric, cleanup: "${cleanup}", beam_size: 5}

optim_wrapper:
  optimizer: {type: Adam, lr: 1e-3, betas: [0.9, 0.998], weight_decay: 1e-3}
param_scheduler:
  - {type: CosineAnnealingLR}
train_cfg: {max_epochs: 40}
auto_scale_lr: {base_batch_size: 8}
