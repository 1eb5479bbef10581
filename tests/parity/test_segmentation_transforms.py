"""Pipelines against MMSegmentation's, label by label and pixel by pixel, with the same draws."""

from pathlib import Path

import mmseg
import numpy as np
import pytest
from mmengine import Config
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image
from pipelines import KeelRandom, load_samples, step

COUNT = 24
CONFIGS = Path(mmseg.__file__).parent / ".mim/configs"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Generated pictures of many shapes, whose masks are mostly one class and partly ignored."""
    folder = tmp_path_factory.mktemp("masks")
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    random = np.random.default_rng(0)
    for number in range(COUNT):
        size = random.integers(64, 130, 2).tolist()
        pixels = random.integers(0, 256, (30, 30, 3), np.uint8)
        Image.fromarray(pixels).resize(size).save(folder / f"images/{number}.png")
        labels = random.choice(np.uint8([0, 1, 2, 255]), (7, 7), p=[0.7, 0.1, 0.1, 0.1])
        Image.fromarray(labels).resize(size, Image.NEAREST).save(folder / f"masks/{number}.png")
    return step(
        "BaseSegDataset",
        data_root=str(folder),
        data_prefix={"img_path": "images", "seg_map_path": "masks"},
        img_suffix=".png",
        metainfo={"classes": list("abc")},
    )


def compare(dataset, pipeline, folder, monkeypatch):
    """Requires equal masks, and gives how far the levels of each image are from upstream's."""
    seeded = dataset | {"pipeline": [step("SeedByName"), *pipeline]}
    samples, _ = load_samples(seeded, "mmseg", folder)
    with DefaultScope.overwrite_default_scope("mmseg"):
        unpacked = [item for item in pipeline if item["type"] != "PackSegInputs"]
        upstream = DATASETS.build(dataset | {"pipeline": unpacked})
    for index in range(COUNT):
        file = Path(upstream.get_data_info(index)["img_path"])
        KeelRandom(int(file.stem)).replace_numpys(monkeypatch)
        theirs, ours = upstream.prepare_data(index), samples[file.name]
        assert np.array_equal(ours["gt_seg_map"], theirs["gt_seg_map"])
        assert (ours["img"].shape, ours["img"].dtype) == (theirs["img"].shape, theirs["img"].dtype)
        yield np.abs(ours["img"].astype(int) - theirs["img"])


DISTORT = step("PhotoMetricDistortion")

# Each with the most that any pixel may differ by, of 255.
CASES = [
    ([step("Resize", scale=(133, 80), keep_ratio=True)], 1),
    ([step("Resize", scale=(50, 70), interpolation="nearest")], 0),
    ([step("Resize", scale=(150, 70), interpolation="nearest", backend="pillow")], 0),
    ([step("RandomResize", scale=(512, 128), ratio_range=(0.5, 2.0), keep_ratio=True)], 1),
    ([step("RandomChoiceResize", scales=[(48, 133), (200, 133)], keep_ratio=True)], 1),
    ([step("ResizeToMultiple", size_divisor=32)], 1),
    ([step("ResizeShortestEdge", scale=(100, 90), max_size=120)], 1),
    ([step("RandomFlip", prob=0.9, direction=["horizontal", "vertical", "diagonal"])], 0),
    ([step("RandomFlip", prob=0.5, swap_seg_labels=[(0, 1), (1, 2)])], 0),
    ([step("CenterCrop", crop_size=(70, 41))], 0),
    ([step("RandomCrop", crop_size=(30, 90))], 0),
    ([step("RandomCrop", crop_size=24, cat_max_ratio=0.75)], 0),
    ([step("Pad", size=(140, 150))], 0),
    ([step("Pad", size_divisor=32, pad_val={"img": 9, "seg": 2})], 0),
    ([step("Pad", size=(140, 150), padding_mode="symmetric")], 0),
    ([step("RandomRotate", prob=0.8, degree=30)], 0),
    ([step("RandomRotate", prob=1, degree=(10, 170), auto_bound=True, seg_pad_val=1)], 0),
    ([step("RandomRotate", prob=1, degree=20, center=(10, 30), pad_val=(1, 2, 3))], 0),
    # OpenCV rounds otherwise in the columns that do not fill a vector.
    ([step("CenterCrop", crop_size=64), DISTORT], 0),
    ([step("CenterCrop", crop_size=64), DISTORT | {"hue_delta": 180, "brightness_delta": 200}], 0),
]


@pytest.mark.parametrize(("steps", "tolerance"), CASES, ids=str)
def test_labels_and_pixels(dataset, tmp_path, monkeypatch, steps, tolerance):
    pipeline = [step("LoadImageFromFile"), step("LoadAnnotations"), *steps]
    errors = compare(dataset, pipeline, tmp_path, monkeypatch)
    assert max(error.max() for error in errors) <= tolerance


@pytest.mark.parametrize("kind", ["train_pipeline", "test_pipeline"])
@pytest.mark.parametrize("name", ["ade20k", "ade20k_640x640", "cityscapes", "pascal_voc12_aug"])
def test_upstreams_pipelines(dataset, tmp_path, monkeypatch, name, kind):
    pipeline = Config.fromfile(CONFIGS / f"_base_/datasets/{name}.py").to_dict()[kind]
    dataset = dataset | {"reduce_zero_label": name.startswith("ade20k")}
    errors = compare(dataset, pipeline, tmp_path, monkeypatch)
    assert np.mean([error.mean() for error in errors]) < 0.5
