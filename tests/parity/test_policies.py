"""AutoAugment, RandAugment and RandomErasing against MMPreTrain's, with the same random numbers."""

import mmcv
import numpy as np
import pytest
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from pipelines import KeelRandom, load_samples, step

RANDOM = {"magnitude_level": 7, "magnitude_std": 2.0}
SHARED = {"pad_val": [104, 116, 124], "interpolation": "bicubic"}


def operation(name, low=None, high=None, **options):
    strength = {} if low is None else {"magnitude_range": (low, high), **RANDOM}
    return step(name, prob=0.9, **strength, **options)


# Each with the most that any pixel may differ by, of 255.
CASES = [
    *((operation(name), 0) for name in ("AutoContrast", "Equalize", "Invert")),
    (operation("Posterize", 4, 0), 0),
    (operation("Solarize", 256, 0), 0),
    (operation("SolarizeAdd", 0, 110), 0),
    (operation("Cutout", 0, 40, pad_val=(1, 2, 3)), 0),
    *((operation(name, 0, 0.9), 1) for name in ("ColorTransform", "Contrast", "Brightness")),
    (operation("Sharpness", 0, 0.9), 1),
    (operation("Translate", 0, 0.45), 0),
    (operation("Translate", 0, 0.45, direction="vertical", interpolation="bilinear"), 1),
    (operation("Shear", 0, 0.3, direction="vertical"), 1),
    (operation("Rotate", 0, 30, pad_val=(9, 8, 7), interpolation="bicubic"), 1),
    (step("EfficientNetCenterCrop", crop_size=40), 1),
    (step("EfficientNetRandomCrop", scale=40, min_covered=0.3), 1),
    (step("RandomErasing", erase_prob=0.9), 0),
    (step("RandomErasing", erase_prob=0.9, mode="rand"), 0),
    (step("RandomErasing", erase_prob=0.9, mode="rand", fill_std=[50, 60, 70]), 0),
    (step("RandAugment", policies="timm_increasing", num_policies=1, hparams=SHARED, **RANDOM), 1),
]


def differences(images, tmp_path, monkeypatch, transform):
    pipeline = [step("LoadImageFromFile"), transform]
    dataset = step("CustomDataset", data_root=str(images), ann_file="list.txt")
    dataset["pipeline"] = [step("SeedByName"), *pipeline]
    samples, _ = load_samples(dataset, "mmpretrain", tmp_path)
    assert len(samples) == 40
    # Upstream gives a single pad_val to the blue channel alone, and Keel gives it to all.
    rotate = mmcv.imrotate
    monkeypatch.setattr(
        mmcv,
        "imrotate",
        lambda *arguments, border_value, **options: rotate(
            *arguments, border_value=np.broadcast_to(border_value, 3).tolist(), **options
        ),
    )
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        upstream = Compose(pipeline)
    for name, ours in samples.items():
        KeelRandom(int(name.partition(".")[0])).replace_numpys(monkeypatch)
        yield np.abs(ours["img"].astype(int) - upstream({"img_path": str(images / name)})["img"])


@pytest.mark.parametrize(("transform", "tolerance"), CASES, ids=str)
def test_pixels(images, tmp_path, monkeypatch, transform, tolerance):
    assert np.max([*differences(images, tmp_path, monkeypatch, transform)]) <= tolerance


@pytest.mark.parametrize(
    "transform",
    [
        step("AutoAugment", policies="imagenet"),
        step("RandAugment", policies="timm_increasing", num_policies=3, hparams=SHARED, **RANDOM),
    ],
    ids=str,
)
def test_chains(images, tmp_path, monkeypatch, transform):
    """A later operation, such as Solarize, may enlarge an earlier one's difference of one level."""
    assert max(each.mean() for each in differences(images, tmp_path, monkeypatch, transform)) < 1
