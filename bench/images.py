"""Generates JPEG files of ImageNet's usual size and weight, so that the benchmark needs no data."""

from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 500, 375


def generate(folder: Path, classes: int = 4, each: int = 64) -> None:
    random = np.random.default_rng(0)
    for label in range(classes):
        (folder / f"class_{label}").mkdir(parents=True, exist_ok=True)
        for number in range(each):
            blobs = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
            smooth = np.asarray(blobs.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
            grain = random.normal(0, 16, (HEIGHT, WIDTH, 1))  # Brings a file to about 100 kB.
            pixels = np.clip(smooth + grain, 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"class_{label}" / f"{number}.jpg", quality=92)
