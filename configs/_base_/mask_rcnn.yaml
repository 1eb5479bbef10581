# Mask R-CNN: Faster R-CNN with a mask head. Its pipeline needs LoadAnnotations with `with_mask`.
_base_: faster_rcnn.yaml

model:
  type: MaskRCNN
  data_preprocessor: {pad_mask: true}
  roi_head:
    mask_roi_extractor:
      type: SingleRoIExtractor
      roi_layer: {type: RoIAlign, output_size: 14}
      out_channels: ${pyramid_channels}
      featmap_strides: [4, 8, 16, 32]
    mask_head:
      type: FCNMaskHead
      num_classes: ${classes}
      in_channels: ${pyramid_channels}
      conv_out_channels: ${pyramid_channels}
  train_cfg:
    rcnn: {mask_size: 28}
  test_cfg:
    rcnn: {mask_thr_binary: 0.5}
