# MMOCR's recipe of five epochs on MJSynth, scored on six test sets, each as MMOCR prepares it.
_base_: ../_base_/crnn.yaml

data_root: data
dictionary: {characters: 0123456789abcdefghijklmnopqrstuvwxyz}
model:
  decoder: {module_loss: {letter_case: lower}}

train_dataloader:
  batch_size: 64
  dataset:
    type: OCRDataset
    data_root: ${data_root}/mjsynth
    ann_file: textrecog_train.json
    pipeline:
      - {type: LoadImageFromFile, color_type: grayscale, ignore_empty: true, min_size: 2}
      - {type: LoadOCRAnnotations, with_text: true}
      - {type: Resize, scale: [100, 32]}
      - {type: PackTextRecogInputs, meta_keys: [img_path, ori_shape, img_shape, valid_ratio]}

val_dataloader:
  batch_size: 1
  dataset:
    type: ConcatDataset
    datasets:
      - {type: OCRDataset, data_root: "${data_root}/cute80", ann_file: textrecog_test.json}
      - {type: OCRDataset, data_root: "${data_root}/iiit5k", ann_file: textrecog_test.json}
      - {type: OCRDataset, data_root: "${data_root}/svt", ann_file: textrecog_test.json}
      - {type: OCRDataset, data_root: "${data_root}/svtp", ann_file: textrecog_test.json}
      - {type: OCRDataset, data_root: "${data_root}/icdar2013", ann_file: textrecog_test.json}
      - {type: OCRDataset, data_root: "${data_root}/icdar2015", ann_file: textrecog_test.json}
    pipeline:
      - {type: LoadImageFromFile, color_type: grayscale}
      - {type: RescaleToHeight, height: 32, min_width: 32, width_divisor: 16}
      - {type: LoadOCRAnnotations, with_text: true}
      - {type: PackTextRecogInputs, meta_keys: [img_path, ori_shape, img_shape, valid_ratio]}
val_evaluator:
  type: MultiDatasetsEvaluator
  metrics: ${scores}
  dataset_prefixes: [CUTE80, IIIT5K, SVT, SVTP, IC13, IC15]

optim_wrapper:
  optimizer: {type: Adadelta, lr: 1.0}
train_cfg: {by_epoch: true, max_epochs: 5, val_interval: 1}
default_hooks:
  checkpoint: {save_best: IIIT5K/recog/word_acc_ignore_case_symbol}
auto_scale_lr: {base_batch_size: 256}
