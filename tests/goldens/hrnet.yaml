_base_: [_classification.yaml, _hrnet.yaml]
model:
  backbone: ${hrnet}
  neck: [{type: HRFuseScales, in_channels: [4, 6, 8, 10], out_channels: 16}, {type: GlobalAveragePooling}]
  head: {type: LinearClsHead, in_channels: 16, num_classes: 5}
train_dataloader: {dataset: {image_size: 64}}
