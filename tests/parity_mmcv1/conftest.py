"""Lets MMCV 1.x and its toolboxes be imported beside today's PyTorch and NumPy."""

import sys
import warnings
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

warnings.filterwarnings("ignore")
sys.path.append(str(Path(__file__).parent.parent / "parity"))

# No test calls a compiled operator or these packages, which the toolboxes import all the same.
UNUSED = ["mmcv._ext", "lanms", "trimesh", "plyfile", "pyquaternion"]
UNUSED += [f"mmdet3d.core.evaluation.{name}" for name in ("lyft_eval", "instance_seg_eval")]
UNUSED += [f"mmdet3d.datasets.{name}_dataset" for name in ("lyft", "nuscenes", "nuscenes_mono")]
UNUSED += ["mmdet3d.datasets.kitti_mono_dataset"]
for name in UNUSED:
    sys.modules[name] = MagicMock(__spec__=MagicMock())
for name, kind in {"int": int, "float": float, "long": int}.items():
    setattr(np, name, getattr(np, name, kind))

np.sctypes = {
    "float": [np.float16, np.float32, np.float64],
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
}

import mmcv  # noqa: E402

# Some toolboxes refuse MMCV 1.7.2 by its number alone.
mmcv.__version__ = "1.6.0"


@pytest.fixture(autouse=True)
def stay_on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
