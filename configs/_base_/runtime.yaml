# bf16 where the hardware has it, and float32 elsewhere.
runtime:
  precision: auto

default_hooks:
  logger: {type: LoggerHook, interval: 50}
  checkpoint: {type: CheckpointHook, interval: 1, max_keep_ckpts: 2, save_best: auto}
