_base_: deformable.yaml
backbone: {type: ResNeXt, groups: 2, base_width: 4}
model: {test_cfg: {nms_pre: 300, max_per_img: 200}}
