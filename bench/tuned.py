"""The tuned peer: a bare PyTorch loop with channels-last, bf16 autocast and a fused optimiser.

tuned.py RESOLVED_CONFIG bf16|fp32 cpu|cuda [compile] prints a line as each step ends. On the CPU,
its caller preloads a caching malloc.
"""

import sys
from pathlib import Path

import torch
import torchvision
import yaml
from torch.utils.data import DataLoader, RandomSampler
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2


def load(path: str) -> torch.Tensor:
    return decode_image(path, ImageReadMode.RGB)


def announce_step(device: str, before: torch.cuda.Event | None) -> torch.cuda.Event | None:
    """On a GPU it waits only for the step before, which never leaves the GPU idle."""
    if before:
        before.synchronize()
    print("step done", flush=True)
    return torch.cuda.current_stream().record_event() if device == "cuda" else None


def main(path: str, precision: str, device: str, mode: str = "eager") -> None:
    config = yaml.safe_load(Path(path).read_text())
    settings = config["train_dataloader"]
    # Like the other two, it resizes bytes without antialiasing and normalises whole batches.
    augment = v2.Compose(
        [v2.RandomResizedCrop(config["image_size"], antialias=False), v2.RandomHorizontalFlip()]
    )
    images = torchvision.datasets.ImageFolder(config["data_root"], augment, loader=load)
    batches = DataLoader(
        images,
        settings["batch_size"],
        sampler=RandomSampler(images, num_samples=config["steps"] * settings["batch_size"]),
        num_workers=settings["num_workers"],
        pin_memory=device == "cuda",
    )
    mean, std = (
        torch.tensor(config["data_preprocessor"][key], device=device).view(3, 1, 1)
        for key in ("mean", "std")
    )

    model = torchvision.models.resnet50(zero_init_residual=True)
    torch.backends.cudnn.benchmark = True
    model.to(device, memory_format=torch.channels_last)
    rule = config["optim_wrapper"]["optimizer"]
    optimizer = getattr(torch.optim, rule.pop("type"))(model.parameters(), fused=True, **rule)
    if mode == "compile":
        model.compile()
    queued = None
    for batch in batches:
        pixels, labels = (tensor.to(device, non_blocking=True) for tensor in batch)
        inputs = pixels.float().sub_(mean).div_(std).contiguous(memory_format=torch.channels_last)
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        queued = announce_step(device, queued)


if __name__ == "__main__":
    main(*sys.argv[1:])
