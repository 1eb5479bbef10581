default_scope: mmocr
dictionary: {type: Dictionary, characters: "0123456789", with_padding: true, with_unknown: true}
model:
  data_preprocessor: {type: TextRecogDataPreprocessor, mean: [127.0], std: [127.0]}
train_dataloader:
  batch_size: 4
  dataset: {type: GeneratedWords, size: 8}
