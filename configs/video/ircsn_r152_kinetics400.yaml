# MMAction2's recipe: 58 epochs from the weights of IG-65M, with BatchNorm frozen. Testing averages
# three crops of ten clips.
_base_: ../_base_/csn.yaml

data_root: data/kinetics400
train: {list: kinetics400_train_list_videos.txt, videos: videos_train}
val: {list: kinetics400_val_list_videos.txt, videos: videos_val}
classes: 400

model:
  backbone:
    norm_eval: true
    bn_frozen: true
    pretrained: https://download.openmmlab.com/mmaction/recognition/csn/ircsn_from_scratch_r152_ig65m_20200807-771c4135.pth

test_dataloader:
  batch_size: 1
  dataset:
    type: VideoDataset
    data_root: ${data_root}
    ann_file: ${val.list}
    data_prefix: {video: "${val.videos}"}
    pipeline:
      - {type: SampleFrames, clip_len: 32, frame_interval: 2, num_clips: 10, test_mode: true}
      - {type: DecordDecode}
      - {type: Resize, scale: [-1, 256]}
      - {type: ThreeCrop, crop_size: 256}
test_evaluator: {type: AccMetric}

optim_wrapper:
  optimizer: {type: SGD, lr: 5e-4, momentum: 0.9, weight_decay: 1e-4}
  clip_grad: {max_norm: 40}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, end: 16}
  - {type: MultiStepLR, milestones: [32, 48], gamma: 0.1}
train_cfg: {by_epoch: true, max_epochs: 58, val_interval: 3}
auto_scale_lr: {base_batch_size: 96}
