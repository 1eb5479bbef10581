_base_: atss.yaml
model:
  type: GFL
  bbox_head:
    type: GFLHead
    reg_max: 6
    bbox_coder: {_delete_: true, type: DistancePointBBoxCoder}
    loss_cls: {type: QualityFocalLoss}
  test_cfg:
    nms: {type: soft_nms, split_thr: 1}
