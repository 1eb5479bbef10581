# Both sides of an image grow alike, since the toolbox takes each one's factor for the other's. The
# images are padded to one size, since it gives masks to the wrong priors in a smaller image.
_base_: [../../configs/_base_/rtmdet.yaml, _csp.yaml]
annotations: {with_mask: true}
model:
  data_preprocessor: {pad_mask: true, pad_size_divisor: 128}
  bbox_head: {type: RTMDetInsSepBNHead}
  test_cfg: {nms_pre: 50, max_per_img: 10, mask_thr_binary: 0.45}
train_dataloader:
  dataset:
    image_size: 64
    pipeline: ["${annotations}", {type: Resize, scale_factor: 2.0}]
