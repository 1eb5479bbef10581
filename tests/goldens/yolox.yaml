# The toolbox keeps every detection, and no image has more priors than this. The wide epsilon keeps
# random weights from giving boxes so large that Keel limits them.
_base_: [../../configs/_base_/yolox.yaml, _csp.yaml]
model:
  bbox_head: {norm_cfg: {type: BN, eps: 10.0}}
  test_cfg: {max_per_img: 420}
