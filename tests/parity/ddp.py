"""One rank of PyTorch's DDP on Keel's first step: ddp.py FOLDER, under torchrun."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from mmengine.registry import MODELS, init_default_scope
from safetensors.torch import load_file, save_file
from torch.distributed.nn import all_gather

import peer  # noqa: F401 (it lets MMPreTrain be imported)


class GatheredBatchNorm(torch.nn.BatchNorm2d):
    """What torch.nn.SyncBatchNorm, which needs a GPU, is defined to be."""

    def forward(self, x):
        together = super().forward(torch.cat(all_gather(x)))
        return together.chunk(dist.get_world_size())[dist.get_rank()].clone()


def main(folder):
    dist.init_process_group("gloo")
    init_default_scope("mmpretrain")
    settings = json.loads((folder / "config.json").read_text())["model"]
    synchronized = settings["backbone"].pop("norm_cfg")["type"] == "SyncBN"
    model = MODELS.build(settings).double()
    model.load_state_dict(load_file(folder / "dump/weights.safetensors"))
    for module in model.modules():
        if synchronized and isinstance(module, torch.nn.BatchNorm2d):
            module.__class__ = GatheredBatchNorm

    batch = load_file(folder / f"dump/batch_1_{dist.get_rank()}.safetensors")
    pixels = batch["img"].permute(0, 3, 1, 2).contiguous()
    inputs = model.data_preprocessor({"inputs": pixels}, training=True)["inputs"]
    wrapped = torch.nn.parallel.DistributedDataParallel(model)
    logits = wrapped(inputs, mode="tensor")
    torch.nn.functional.cross_entropy(logits, batch["gt_label"]).backward()
    if dist.get_rank() == 0:
        gradients = {name: value.grad for name, value in model.named_parameters()}
        save_file(gradients, folder / "ddp.safetensors")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
