# The third stage for Phoenix-2014 on generated sentences of one length, from random weights.
_base_: ../configs/sign/phoenix2014_two_stream.yaml

data_root: null  # ./dev bench generates the sentences, and sets this.
frames: ../signs/frames.zip
keypoints: ../signs/keypoints.pkl
lists: {train: ../signs/list.gz}
vocabulary: ../signs/gloss2ids.pkl
stretch: [1, 1]
model: {pretrained_path_rgb: null, pretrained_path_keypoint: null}

steps: 6
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
param_scheduler: null
val_dataloader: null
val_evaluator: null
val_cfg: null
test_dataloader: null
test_evaluator: null
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
