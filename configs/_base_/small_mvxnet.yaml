# An MVX-Net that a CPU can train from scratch: voxels of twice the side, and narrow layers.
_base_: mvxnet.yaml

voxels:
  std: [58, 57, 57]
  pad_size_divisor: 8
  voxel_layer: {voxel_size: [0.1, 0.1, 0.2]}
middle_encoder: {encoder_channels: [[16], [24, 24], [32, 32]], output_channels: 32}
backbone: {layer_nums: [2, 2], out_channels: [32, 64]}
neck: {out_channels: [32, 32]}

model:
  img_backbone: {_delete_: true, type: mmdet.ResNet, depth: 18, num_stages: 2, base_channels: 16, norm_eval: false}
  img_neck: {out_channels: 16, num_outs: 2}
  pts_voxel_encoder:
    feat_channels: [16, 16]
    fusion_layer: {img_levels: [0, 1], mid_channels: 16, out_channels: 16}
