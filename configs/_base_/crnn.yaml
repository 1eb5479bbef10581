# CRNN, which reads grey images of words.
_base_: runtime.yaml
default_scope: mmocr

dictionary: {type: Dictionary, with_padding: true}
model:
  type: CRNN
  data_preprocessor: {type: TextRecogDataPreprocessor, mean: [127], std: [127]}
  backbone: {type: MiniVGG, leaky_relu: false, input_channels: 1}
  decoder:
    type: CRNNDecoder
    in_channels: 512
    rnn_flag: true
    dictionary: ${dictionary}
    module_loss: {type: CTCModuleLoss}
    postprocessor: {type: CTCPostProcessor}

train_dataloader:
  sampler: {type: DefaultSampler, shuffle: true}
val_dataloader:
  sampler: {type: DefaultSampler, shuffle: false}
val_cfg: {}
scores:
  - {type: WordMetric, mode: [exact, ignore_case, ignore_case_symbol]}
  - {type: CharMetric}
  - {type: OneMinusNEDMetric}
