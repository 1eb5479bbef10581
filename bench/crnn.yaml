# The recipe for MJSynth on generated images.
_base_: ../configs/text_recognition/crnn_mjsynth.yaml

data_root: null  # ./dev bench generates the images, and sets this.
train_dataloader:
  dataset:
    type: RecogTextDataset
    data_root: ${data_root}/../words
    ann_file: list.txt
    parser_cfg: {type: LineStrParser}

steps: 6
train_cfg: {_delete_: true, by_epoch: false, max_iters: "${steps}"}
val_dataloader: null
val_evaluator: null
val_cfg: null
auto_scale_lr: null

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {interval: 1}
  checkpoint: null
