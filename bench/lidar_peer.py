"""Importing this makes MMDetection3D importable, and lets MVX-Net run without a GPU.

Its scatter, its sparse convolution and the rotated overlap of its metric have no CPU form. Here
they are plain PyTorch and Shapely.
"""

import importlib
import sys
from itertools import product
from typing import Any
from unittest import mock

import mmcv
import numpy as np
import torch
from mmcv.ops import DynamicScatter, SparseConvTensor
from mmcv.ops.sparse_conv import SparseConvolution
from shapely import affinity, box
from torch import Tensor

# What it imports for other datasets than KITTI, and for viewing.
for name in (
    "lyft_dataset_sdk",
    "lyft_dataset_sdk.eval.detection.mAP_evaluation",
    "lyft_dataset_sdk.lyftdataset",
    "mmdet3d.evaluation.metrics.lyft_metric",
    "lyft_dataset_sdk.utils.data_classes",
    "nuscenes",
    "nuscenes.eval.detection.config",
    "nuscenes.eval.detection.data_classes",
    "nuscenes.utils.data_classes",
    "nuscenes.utils.geometry_utils",
    "open3d",
    "plyfile",
    "pyquaternion",
    "trimesh",
):
    sys.modules[name] = mock.MagicMock()

with mock.patch.object(mmcv, "__version__", "2.1.0"):
    importlib.import_module("mmdet3d.utils").register_all_modules(init_default_scope=False)


def keys_of(cells: Tensor) -> Tensor:
    """One number for each (sample, z, y, x), in their order."""
    return (cells.long() << torch.tensor([48, 32, 16, 0])).sum(-1)


def cells_of(keys: Tensor) -> Tensor:
    return (keys[:, None] >> torch.tensor([48, 32, 16, 0]) & 0xFFFF).int()


def scatter(layer: DynamicScatter, values: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    keys, voxels = keys_of(cells).unique(return_inverse=True)
    pooled = values.new_zeros(len(keys), values.shape[1]).scatter_reduce(
        0,
        voxels[:, None].expand_as(values),
        values,
        "mean" if layer.average_points else "amax",
        include_self=False,
    )
    return pooled, cells_of(keys)


def spread(cells: Tensor, by_voxel: Tensor, voxels: Tensor) -> Tensor:
    """For DynamicVFE.map_voxel_center_to_point, which clears a table of the whole grid."""
    return by_voxel.index_select(0, torch.searchsorted(keys_of(voxels), keys_of(cells)))


Pairs = list[tuple[Tensor, Tensor]]


def find_pairs(conv: SparseConvolution, x: SparseConvTensor) -> tuple[Tensor, list[int], Pairs]:
    """The output's cells and grid, and the input and output rows of each tap."""
    size, stride, padding = map(torch.tensor, (conv.kernel_size, conv.stride, conv.padding))
    padding = size // 2 if conv.subm else padding
    grid = (torch.tensor(x.spatial_shape) + 2 * padding - size) // stride + 1
    reached = []
    for tap in product(*map(range, conv.kernel_size)):
        shifted = x.indices[:, 1:] + padding - torch.tensor(tap)
        places = shifted // stride
        rows = ((shifted % stride == 0) & (places >= 0) & (places < grid)).all(1).nonzero()[:, 0]
        reached.append((rows, keys_of(torch.cat([x.indices[rows, :1], places[rows]], 1))))
    keys = keys_of(x.indices) if conv.subm else torch.cat([k for _, k in reached]).unique()
    rising, order = keys.sort()  # Hard voxels come in the order of their points.
    pairs = []
    for rows, wanted in reached:
        outputs = order[torch.searchsorted(rising, wanted).clamp(max=len(keys) - 1)]
        found = keys[outputs] == wanted
        pairs.append((rows[found], outputs[found]))
    return cells_of(keys), grid.tolist(), pairs


class Convolve(torch.autograd.Function):
    """Gather, product and scatter for each tap, as MMCV does on a GPU."""

    @staticmethod
    def forward(state: Any, rows: Tensor, taps: Tensor, pairs: Pairs, count: int) -> Tensor:
        state.save_for_backward(rows, taps)
        state.pairs = pairs
        result = rows.new_zeros(count, taps.shape[2])
        for tap, (inputs, outputs) in zip(taps, pairs, strict=True):
            result.index_add_(0, outputs, rows.index_select(0, inputs) @ tap)
        return result

    @staticmethod
    def backward(state: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        rows, taps = state.saved_tensors
        of_rows, of_taps = torch.zeros_like(rows), []
        for tap, (inputs, outputs) in zip(taps, state.pairs, strict=True):
            arriving = gradient.index_select(0, outputs)
            of_taps.append(rows.index_select(0, inputs).T @ arriving)
            of_rows.index_add_(0, inputs, arriving @ tap.T)
        return of_rows, torch.stack(of_taps), None, None


def convolve(conv: SparseConvolution, x: SparseConvTensor) -> SparseConvTensor:
    if conv.indice_key not in x.indice_dict:
        x.indice_dict[conv.indice_key] = find_pairs(conv, x)
    cells, grid, pairs = x.indice_dict[conv.indice_key]
    rows = Convolve.apply(x.features, conv.weight.flatten(0, 2), pairs, len(cells))
    result = SparseConvTensor(rows, cells, grid, x.batch_size)
    result.indice_dict = x.indice_dict
    return result


def rotated_overlaps(first: Any, second: Any, criterion: int = -1) -> Any:
    """Of rows (x, z, length, width, clockwise angle): over the union, or with 2, the area."""

    def outline(x: float, z: float, length: float, width: float, angle: float) -> Any:
        centred = box(-length / 2, -width / 2, length / 2, width / 2)
        return affinity.translate(affinity.rotate(centred, -angle, (0, 0), use_radians=True), x, z)

    result = np.zeros((len(first), len(second)))
    others = [outline(*row) for row in second]
    for i, one in enumerate(outline(*row) for row in first):
        for j, other in enumerate(others):
            shared = one.intersection(other).area
            result[i, j] = shared if criterion == 2 else shared / (one.area + other.area - shared)
    return result


DynamicScatter.forward = scatter
SparseConvolution.forward = convolve
sys.modules["mmdet3d.evaluation.functional.kitti_utils.rotate_iou"] = mock.Mock(
    rotate_iou_gpu_eval=rotated_overlaps
)
