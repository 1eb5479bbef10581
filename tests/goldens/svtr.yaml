_base_: _words.yaml
model:
  type: SVTR
  preprocessor: {type: STN, in_channels: 1, output_image_size: [16, 48], num_control_points: 8}
  encoder:
    type: SVTREncoder
    in_channels: 1
    img_size: [16, 48]
    embed_dims: [8, 8, 12]
    depth: [2, 2, 1]
    num_heads: [2, 2, 3]
    mixer_types: [Local, Local, Local, Global, Global]
    window_size: [[3, 5], [3, 5], [3, 5]]
    out_channels: 10
    max_seq_len: 16
    prenorm: false
    drop_rate: 0.1
    attn_drop_rate: 0.1
    drop_path_rate: 0.4
  decoder:
    type: SVTRDecoder
    in_channels: 10
    dictionary: ${dictionary}
    module_loss: {type: CTCModuleLoss, zero_infinity: true}
    postprocessor: {type: CTCPostProcessor}
