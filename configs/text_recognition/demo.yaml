# A tiny CRNN learns to read generated numbers. It needs no data. It has no LSTM, which would take
# minutes to learn where each digit is.
_base_: ../_base_/runtime.yaml
default_scope: mmocr

model:
  type: CRNN
  data_preprocessor: {mean: [128], std: [64]}
  backbone: {type: MiniVGG, base_channels: 8, leaky_relu: false}
  decoder:
    type: CRNNDecoder
    dictionary: {characters: "0123456789", with_padding: true}

train_dataloader:
  batch_size: 16
  dataset: {type: GeneratedWords, size: 2400}
val_dataloader:
  batch_size: 50
  dataset: {type: GeneratedWords, size: 200, seed: 1}
val_evaluator: [{type: WordMetric, mode: exact}, {type: CharMetric}]

optim_wrapper:
  optimizer: {type: AdamW, lr: 6e-3}
  clip_grad: {max_norm: 5}
param_scheduler:
  - {type: CosineAnnealingLR, by_epoch: false}
train_cfg: {max_epochs: 6}
