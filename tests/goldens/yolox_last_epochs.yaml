# The L1 loss, and the separable convolutions of YOLOX-Nano.
_base_: yolox.yaml
model:
  backbone: {use_depthwise: true}
  neck: {use_depthwise: true}
  bbox_head: {use_depthwise: true}
custom_hooks: [{type: YOLOXModeSwitchHook}]
