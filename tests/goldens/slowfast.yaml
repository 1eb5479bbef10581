_base_: csn.yaml
model:
  backbone:
    _delete_: true
    type: ResNet3dSlowFast
    resample_rate: 4
    speed_ratio: 4
    channel_ratio: 4
    slow_pathway:
      {type: resnet3d, depth: 50, pretrained: null, lateral: true, base_channels: 8,
       stage_blocks: [1, 1, 2, 1], conv1_kernel: [1, 7, 7], inflate: [0, 0, 1, 1]}
    fast_pathway:
      {type: resnet3d, depth: 50, pretrained: null, lateral: false, base_channels: 2,
       stage_blocks: [1, 1, 2, 1], conv1_kernel: [5, 7, 7]}
  cls_head: {type: SlowFastHead, in_channels: 320}
