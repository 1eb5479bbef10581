# The recipe of detection.yaml, with a mask for each object.
_base_: detection.yaml

with_mask: true
model:
  bbox_head: {type: RTMDetInsSepBNHead}
  test_cfg: {max_per_img: 100}
val_evaluator: {metric: [bbox, segm]}
