# The recipe of segmentation.yaml with a ResNet-50, a wider head and larger images.
_base_: segmentation.yaml
_limits: {samples_seen: 40000, epochs: [20, 300], long_side: [128, 1024]}

weights: hf://timm/resnet50.a1_in1k
lr: 4e-4

model:
  backbone: {_delete_: true, type: ResNet, depth: 50, pretrained: "${weights}", frozen_stages: "${frozen_stages}"}
  decode_head: {channels: 256, pool_scales: [1, 2, 3, 6]}
train_dataloader: {num_workers: 8}
