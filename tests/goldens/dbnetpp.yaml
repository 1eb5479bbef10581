_base_: dbnet.yaml
model:
  neck: {asf_cfg: {attention_type: ScaleChannelSpatial}}
  det_head: {postprocessor: {mask_thr: 0.55}}
