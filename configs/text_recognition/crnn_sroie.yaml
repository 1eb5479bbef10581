# A narrow CRNN that learns the lines of SROIE's receipts from scratch, in minutes on a CPU.
_base_: ../_base_/crnn.yaml

data_root: data/sroie-rec
dictionary:
  characters: " !\"#$%&'()*+,-./0123456789:=@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]_"
  with_unknown: true
parser: {type: LineStrParser, separator: "\t"}
pipeline:
  - {type: LoadImageFromFile, color_type: grayscale}
  - {type: LoadOCRAnnotations, with_text: true}
  - {type: Resize, scale: [100, 32]}
  - {type: PackTextRecogInputs, meta_keys: [img_path, ori_shape, img_shape, valid_ratio]}

model:
  backbone: {base_channels: 16}
  decoder: {in_channels: 128, hidden_channels: 64, module_loss: {zero_infinity: true}}
train_dataloader:
  batch_size: 8
  num_workers: 1
  dataset:
    {type: RecogTextDataset, data_root: "${data_root}", ann_file: train.txt,
     parser_cfg: "${parser}", pipeline: "${pipeline}"}
val_dataloader:
  batch_size: 20
  num_workers: 1
  dataset:
    {type: RecogTextDataset, data_root: "${data_root}", ann_file: val.txt,
     parser_cfg: "${parser}", pipeline: "${pipeline}"}
val_evaluator: ${scores}

optim_wrapper:
  optimizer: {type: AdamW, lr: 2e-3, weight_decay: 0.1, betas: [0.9, 0.98]}
  clip_grad: {max_norm: 5}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {by_epoch: true, max_epochs: 20, val_interval: 4}
