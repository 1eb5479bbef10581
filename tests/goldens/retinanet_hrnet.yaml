_base_: [retinanet.yaml, _hrnet.yaml]
model:
  backbone: ${hrnet}
  neck: {_delete_: true, type: HRFPN, in_channels: [4, 6, 8, 10], out_channels: 8, stride: 2}
