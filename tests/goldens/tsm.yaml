_base_: tsn.yaml
model:
  backbone: {type: ResNetTSM, num_segments: 3, pretrained2d: false, partial_bn: true}
  cls_head: {type: TSMHead, num_segments: 3}
