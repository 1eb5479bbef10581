"""Prints the best GFLOP/s of PyTorch's large matrix products on this processor.

matrix_rate.py bf16|fp32
"""

import sys
import timeit
from functools import partial

import torch


def rate(side: int, dtype: torch.dtype) -> float:
    """MKL and oneDNN each have a product, and a 1x1 convolution reaches the second."""
    left, right = torch.randn(2, side, side).to(dtype)
    pixels = left.view(1, side, 1, side).permute(0, 3, 1, 2)
    ways = [partial(torch.mm, left, right), partial(torch.conv2d, pixels, right[..., None, None])]
    return 2e-9 * side**3 / min(min(timeit.repeat(way, number=1, repeat=4)) for way in ways)


if __name__ == "__main__":
    chosen = torch.bfloat16 if sys.argv[1] == "bf16" else torch.float32
    print(max(rate(side, chosen) for side in (1024, 2048, 3072)))
