"""Pipelines whose random ranges are narrowed to one value, pixel by pixel against MMPreTrain's."""

import numpy as np
import pytest
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from PIL import Image
from runs import run_keel
from safetensors.numpy import load_file


def resized(backend, interpolation, scale):
    return {
        "type": "ResizeEdge",
        "scale": scale,
        "backend": backend,
        "interpolation": interpolation,
    }


# Each with the most that any pixel may differ by, of 255.
CASES = [
    ({"type": "CenterCrop", "crop_size": 40}, 0),
    ({"type": "RandomFlip", "prob": 1.0, "direction": "diagonal"}, 0),
    ({"type": "RandomCrop", "crop_size": [77, 107], "padding": (3, 1), "pad_val": (9, 8, 7)}, 0),
    ({"type": "Resize", "scale": (50, 40), "keep_ratio": True}, 0),
    ({"type": "RandomResizedCrop", "scale": 32, "max_attempts": 0}, 0),
    *(
        (
            resized(backend, interpolation, scale),
            int(interpolation == "bicubic") if backend == "cv2" else 2,
        )
        for backend in ("cv2", "pillow")
        for interpolation in ("bilinear", "bicubic")
        for scale in (32, 100)
    ),
    ({"type": "ColorJitter", "brightness": [1.3, 1.3]}, 1),
    ({"type": "ColorJitter", "contrast": [0.6, 0.6]}, 1),
    ({"type": "ColorJitter", "saturation": [1.5, 1.5]}, 1),
    # Upstream goes through 8-bit HSV, whose hue has steps of 1.4 degrees.
    ({"type": "ColorJitter", "hue": [0.2, 0.2]}, 8),
]


@pytest.mark.parametrize(("transform", "tolerance"), CASES, ids=str)
def test_pixels(config, images, tmp_path, transform, tolerance):
    path = tmp_path / "photo.jpg"
    Image.open(images / "0.png").resize((101, 75)).save(path)
    (tmp_path / "list.txt").write_text("photo.jpg 0\n")
    pipeline = [{"type": "LoadImageFromFile"}, transform]
    config["train_dataloader"]["dataset"] |= {"data_root": str(tmp_path), "pipeline": pipeline}
    config["train_cfg"]["max_epochs"] = 1
    run_keel(config, tmp_path, "fp32")
    ours = load_file(tmp_path / "dump/batch_1_0.safetensors")["img"][0]

    with DefaultScope.overwrite_default_scope("mmpretrain"):
        theirs = Compose(pipeline)({"img_path": str(path)})["img"]
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).max() <= tolerance
