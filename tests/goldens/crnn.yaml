_base_: ../../configs/_base_/crnn.yaml
dictionary: {characters: "0123456789"}
model:
  data_preprocessor: {mean: [127.0], std: [127.0]}
  backbone: {base_channels: 4}
  decoder: {in_channels: 32, hidden_channels: 8}
train_dataloader:
  batch_size: 4
  dataset: {type: GeneratedWords, size: 8}
