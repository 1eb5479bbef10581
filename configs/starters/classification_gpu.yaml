# The recipe of classification.yaml with a ConvNeXt-T.
_base_: classification.yaml
_limits: {samples_seen: 20000, epochs: [10, 60]}

weights: hf://timm/convnext_tiny.fb_in1k
batch_size: 32
lr: 1e-4

model:
  backbone:
    {_delete_: true, type: ConvNeXt, arch: tiny, drop_path_rate: 0.1, pretrained: "${weights}",
     frozen_stages: "${frozen_stages}"}
  neck: null
