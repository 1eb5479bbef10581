"""Prints how many training samples MMEngine's loader gives in a second, in its own process.

loading.py CONFIG SECONDS [KEY=VALUE ...]
"""

import sys
import time
from itertools import chain, islice, repeat
from pathlib import Path

import cv2
import torch

from peer import build_runner, resolved_config


def main(path: str, seconds: str, *overrides: str) -> None:
    config = resolved_config(Path(path), overrides)
    config["train_dataloader"] |= {"num_workers": 0, "persistent_workers": False}
    runner = build_runner(config, Path(config["work_dir"]))
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    batches = chain.from_iterable(repeat(runner.build_dataloader(runner.cfg.train_dataloader)))
    list(islice(batches, 3))

    samples, start = 0, time.perf_counter()
    while time.perf_counter() - start < float(seconds):
        samples += len(next(batches)["data_samples"])
    print(samples / (time.perf_counter() - start))


if __name__ == "__main__":
    main(*sys.argv[1:])
