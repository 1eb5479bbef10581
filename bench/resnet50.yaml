# What ./dev bench times: ResNet-50 at batch 16 and 224 pixels, from JPEG files. Keel and the stock
# peer run this very file, and the tuned peer reads its numbers from it.
_base_: ../configs/_base_/imagenet_pipelines.yaml
default_scope: mmpretrain

data_root: null  # ./dev bench generates the images, and sets this.
steps: 6

model:
  type: ImageClassifier
  backbone: {type: ResNet, depth: 50}
  neck: {type: GlobalAveragePooling}
  head: {type: LinearClsHead, in_channels: 2048, num_classes: 1000}

train_dataloader:
  batch_size: 16
  num_workers: 1
  sampler: {type: InfiniteSampler, shuffle: true}
  dataset: {type: CustomDataset, data_root: "${data_root}", pipeline: "${train_pipeline}"}

optim_wrapper:
  optimizer: {type: SGD, lr: 0.01, momentum: 0.9, weight_decay: 1e-4}
train_cfg:
  by_epoch: false
  max_iters: ${steps}

randomness: {seed: 0}
log_processor: {window_size: 1, by_epoch: false}
default_hooks:
  logger: {type: LoggerHook, interval: 1}
  checkpoint: null
