_base_: _segmentor.yaml
model:
  decode_head:
    type: ASPPHead
    dilations: [1, 2, 3]
    sampler: {type: OHEMPixelSampler, thresh: 0.15, min_kept: 500}
