"""Gives mmcv-lite torchvision's operators in place of MMCV's compiled ones, which it lacks."""

import importlib
import sys
from types import ModuleType
from typing import Any, NoReturn

import torch
from torchvision import ops


class Extension(ModuleType):
    """MMCV looks up all its operators as it is imported, so a missing one fails only if called."""

    @staticmethod
    def nms(boxes: torch.Tensor, scores: torch.Tensor, iou_threshold: float, offset: int) -> Any:
        assert offset == 0
        return ops.nms(boxes, scores, iou_threshold)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*_: object, **__: object) -> NoReturn:
            raise ModuleNotFoundError(f"No module named 'mmcv._ext', which has {name}")

        return missing


def roi_align(
    maps: torch.Tensor, boxes: Any, size: Any, scale: float, ratio: int, mode: str, aligned: bool
) -> Any:
    assert mode == "avg"
    return ops.roi_align(maps, boxes, size, scale, ratio, aligned)


def focal_loss(logits: torch.Tensor, labels: Any, gamma: float, alpha: float, *_: object) -> Any:
    targets = labels[:, None] == torch.arange(logits.size(1), device=logits.device)
    return ops.sigmoid_focal_loss(logits, targets.to(logits.dtype), alpha, gamma)


sys.modules["mmcv._ext"] = Extension("mmcv._ext")
vars(importlib.import_module("mmcv.ops.roi_align"))["roi_align"] = roi_align
vars(importlib.import_module("mmcv.ops"))["sigmoid_focal_loss"] = focal_loss
