# BatchNorm in both heads and a batch of a fixed size, as under large-scale jitter.
_base_: mask_rcnn.yaml
model:
  data_preprocessor:
    pad_mask: false
    batch_augments: [{type: BatchFixedSizePad, size: [192, 160]}]
  roi_head:
    bbox_head: {type: Shared4Conv1FCBBoxHead, conv_out_channels: 4, norm_cfg: {type: BN}}
    mask_head: {norm_cfg: {type: BN}, class_agnostic: true}
