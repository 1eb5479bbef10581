"""The tuned peer for all but ResNet-50: the toolbox's model and loader in a bare loop, with
channels-last, bf16 autocast and a fused optimiser.

It is called like tuned.py.
"""

import importlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import yaml
from torch.utils._pytree import tree_map

from peer import build_runner
from tuned import announce_step


def widen(_module: object, _inputs: object, outputs: Any) -> Any:
    return tree_map(torch.Tensor.float, outputs)


def autocast_mvxnet(model: torch.nn.Module, autocast: Callable[[Any], Any]) -> None:
    """As in Keel, the layers on points and voxels stay in float32."""
    encoder = model.pts_voxel_encoder
    encoder.map_voxel_center_to_point = importlib.import_module("lidar_peer").spread
    last = [*encoder.fusion_layer.lateral_convs, model.pts_bbox_head]
    for part in [model.img_backbone, model.img_neck, model.pts_backbone, model.pts_neck, *last]:
        part.forward = autocast(part.forward)
    for part in last:
        part.register_forward_hook(widen)
    model.pts_middle_encoder.register_forward_hook(
        lambda _module, _inputs, output: output.contiguous(memory_format=torch.channels_last)
    )


def autocast_detector(model: torch.nn.Module, autocast: Callable[[Any], Any]) -> None:
    """MMCV's operators have no bf16 form, so the losses and RoIAlign get float32."""

    def widen_maps(_module: object, inputs: tuple[Any, Any]) -> tuple[Any, Any]:
        maps, boxes = inputs
        return [x.to(torch.float32, memory_format=torch.contiguous_format) for x in maps], boxes

    heads = [model.rpn_head if hasattr(model, "roi_head") else model.bbox_head]
    for name, part in model.roi_head.named_children() if hasattr(model, "roi_head") else []:
        if name.endswith("extractor"):
            part.register_forward_pre_hook(widen_maps)
        else:
            heads.append(part)
    if hasattr(model, "decoder"):  # Deformable attention has a form in PyTorch alone for the CPU.
        model.forward_transformer = autocast(model.forward_transformer)
    for part in [model.backbone, model.neck, *heads]:
        part.forward = autocast(part.forward)
    for head in heads:
        head.register_forward_hook(widen)


def tune(model: Any, scope: str, precision: str, device: str, compiles: bool) -> None:
    is_video, is_lidar = scope == "mmaction", scope == "mmdet3d"
    layout = torch.channels_last_3d if is_video else torch.channels_last
    # A video's preprocessor has buffers of four axes, which cannot take a layout of five.
    # Nor can the five axes of a sparse kernel take one of four.
    for name, part in model.named_children() if is_video or is_lidar else [("", model)]:
        if name not in ("data_preprocessor", "pts_middle_encoder"):
            part.to(memory_format=layout)
    torch.backends.cudnn.benchmark = True

    def autocast(function: Any) -> Any:
        return torch.autocast(device, torch.bfloat16, precision == "bf16")(function)

    if scope == "mmdet":
        autocast_detector(model, autocast)
    elif is_lidar:
        autocast_mvxnet(model, autocast)
    else:
        model.loss, model.predict = autocast(model.loss), autocast(model.predict)
    if is_video:  # Its loss takes the accuracy in NumPy, which has no bf16.
        model.cls_head.register_forward_hook(widen)

    if compiles:  # Targets and losses loop over images, which would only break the graph.
        for name, part in model.named_children():
            if name != "data_preprocessor":
                part.forward = torch.compile(part.forward)


def main(path: str, precision: str, device: str, mode: str = "eager") -> None:
    config = yaml.safe_load(Path(path).read_text())
    with tempfile.TemporaryDirectory() as folder:
        runner = build_runner(config, Path(folder))
    model, scope = runner.model, config["default_scope"]
    model.init_weights()
    model.train()
    tune(model, scope, precision, device, compiles=mode == "compile")

    rule = config["optim_wrapper"]["optimizer"]
    rule["lr"] *= (config.get("param_scheduler") or [{}])[0].get("start_factor", 1)
    rule |= {"foreach" if rule["type"] == "Adadelta" else "fused": True}  # It has no fused form.
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = getattr(torch.optim, rule.pop("type"))(trained, **rule)
    clip = config["optim_wrapper"].get("clip_grad")
    batches = runner.build_dataloader(runner.cfg.train_dataloader)
    queued = None
    for _, batch in zip(range(config["steps"]), batches, strict=False):
        data = model.data_preprocessor(batch, training=True)
        if scope == "mmaction":  # The views of each clip have an axis of their own.
            clips = data["inputs"].flatten(0, 1)
            images = clips.contiguous(memory_format=torch.channels_last_3d)[:, None]
        elif scope == "mmdet3d":
            images = data["inputs"]
            images["imgs"] = images["imgs"].contiguous(memory_format=torch.channels_last)
        else:
            images = data["inputs"].contiguous(memory_format=torch.channels_last)
        loss, _ = model.parse_losses(model.loss(images, data["data_samples"]))
        loss.backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(trained, **clip, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        queued = announce_step(device, queued)


if __name__ == "__main__":
    main(*sys.argv[1:])
