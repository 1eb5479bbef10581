_base_: ../../configs/_base_/dbnet.yaml
model:
  backbone: {base_channels: 4}
  neck: {in_channels: [4, 8, 16, 32], lateral_channels: 8, out_channels: 4}
  det_head:
    in_channels: 16
    postprocessor: {text_repr_type: poly, mask_thr: 0.6, max_candidates: 30}
train_dataloader:
  batch_size: 3
  dataset: {_delete_: true, type: GeneratedPages, size: 8, image_size: 96, pipeline: ["${load_polygons}"]}
