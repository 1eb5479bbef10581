# The recipe of detection.yaml with a ResNet-50, a wider head and larger images.
_base_: detection.yaml
_limits: {samples_seen: 30000, epochs: [24, 200], long_side: [640, 1280]}

weights: hf://timm/resnet50.a1_in1k
lr: 4e-4

model:
  backbone:
    {_delete_: true, type: ResNet, depth: 50, out_indices: [1, 2, 3], norm_eval: false,
     pretrained: "${weights}", frozen_stages: "${frozen_stages}"}
  neck: {out_channels: 128}
train_dataloader: {num_workers: 8}
