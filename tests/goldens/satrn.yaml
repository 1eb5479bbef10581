_base_: _words.yaml
dictionary: {with_start: true, with_end: true, same_start_end: true}
model:
  type: SATRN
  backbone: {type: ShallowCNN, input_channels: 1, hidden_dim: 8}
  encoder: {type: SATRNEncoder, n_layers: 2, n_head: 2, d_k: 4, d_v: 4, d_model: 8, d_inner: 12}
  decoder:
    type: NRTRDecoder
    n_layers: 2
    n_head: 2
    d_embedding: 8
    d_model: 8
    d_inner: 12
    d_k: 4
    d_v: 4
    max_seq_len: 9
    dictionary: ${dictionary}
    module_loss: {type: CEModuleLoss, flatten: true, ignore_first_char: true}
    postprocessor: {type: AttentionPostprocessor}
