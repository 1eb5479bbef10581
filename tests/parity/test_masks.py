"""Datasets of masks against MMSegmentation's: the same files, classes and labels."""

from pathlib import Path

import numpy as np
import pytest
from mmengine.registry import DefaultScope
from mmseg.registry import DATASETS
from PIL import Image
from pipelines import load_samples

SAMPLES = Path(__file__).parents[3] / "shared/data/format-samples/mmsegmentation"
PIPELINE = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}]


def folders(images, masks):
    return {"data_prefix": {"img_path": images, "seg_map_path": masks}}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Generated masks with every value up to 150, and 255: grey, and palettes of each depth."""
    root = tmp_path_factory.mktemp("masks")
    random = np.random.default_rng(0)
    for folder in ("images/deep", "masks/deep"):
        (root / folder).mkdir(parents=True)
    for name, bits in {"grey": 8, "p8": 8, "deep/p4": 4, "p2": 2, "p1": 1}.items():
        values = np.array([*range(151), 255] if bits == 8 else range(2**bits), np.uint8)
        mask = Image.fromarray(random.permutation(np.resize(values, 13 * 19)).reshape(13, 19))
        if name != "grey":
            mask.putpalette(random.integers(0, 256, 3 * 2**bits, np.uint8).tobytes())
        mask.save(root / f"masks/{name}.png", bits=bits)
        Image.new("RGB", mask.size).save(root / f"images/{name}.jpg")
    (root / "list.txt").write_text("p8\ndeep/p4\ngrey\n")
    return root


def compare(dataset, folder):
    """Returns the report of trainer check, and the names of upstream's classes."""
    dataset = dataset | {"pipeline": PIPELINE}
    ours, report = load_samples(dataset, "mmseg", folder)
    with DefaultScope.overwrite_default_scope("mmseg"):
        theirs = DATASETS.build(dataset)
    assert len(ours) == len(theirs) > 0
    for sample in theirs:
        labels = ours[Path(sample["img_path"]).name]["gt_seg_map"]
        np.testing.assert_array_equal(labels, sample["gt_seg_map"])
    return report, theirs.metainfo.get("classes", [])


SUFFIXES = {"img_suffix": ".jpg", "seg_map_suffix": ".png"}
DATASET_OPTIONS = [
    {"type": "BaseSegDataset"},
    {"type": "BaseSegDataset", "reduce_zero_label": True, "indices": [0, 3]},
    {"type": "ADE20KDataset"},
    {"type": "ADE20KDataset", "metainfo": {"classes": ["flag", "bed ", "wall"]}, "indices": -2},
    {"type": "CityscapesDataset", **SUFFIXES},
    {"type": "CityscapesDataset", "metainfo": {"classes": ["car", "road"]}, **SUFFIXES},
    {"type": "PascalVOCDataset", "ann_file": "list.txt"},
]


@pytest.mark.parametrize("options", DATASET_OPTIONS, ids=lambda options: options["type"])
def test_labels_and_class_names(options, root, tmp_path):
    dataset = {"data_root": str(root)} | folders("images", "masks") | options
    report, classes = compare(dataset, tmp_path)
    for label, name in enumerate(classes):
        assert f" {label} {name} " in report


@pytest.mark.parametrize("kind", ["CityscapesDataset", "PascalVOCDataset"])
def test_palettes(kind, tmp_path):
    palette = np.array(DATASETS.get(kind).METAINFO["palette"], np.uint8)
    for name in ("a.jpg", "a.png"):
        Image.fromarray(palette[None]).save(tmp_path / name)
    (tmp_path / "list.txt").write_text("a")
    dataset = {"type": kind, "data_root": str(tmp_path), "ann_file": "list.txt"}
    dataset |= folders("", "") | SUFFIXES | {"pipeline": PIPELINE}
    ours, _ = load_samples(dataset, "mmseg", tmp_path)
    assert ours["a.jpg"]["gt_seg_map"].tolist() == [list(range(len(palette)))]


REAL_SETS = [
    ("dataset", "imgs", "gts", {"img_suffix": "_img.jpg", "seg_map_suffix": "_gt.png"}),
    ("cityscapes_dataset", "leftImg8bit/val", "gtFine/val", {"type": "CityscapesDataset"}),
    ("lip_dataset", "train_images", "train_segmentations", {}),
    ("lip_dataset", "val_images", "val_segmentations", {}),
    ("mapillary_dataset", "images", "v1.2", {}),
    ("mapillary_dataset", "images", "v2.0", {}),
]


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs MMSegmentation's test data")
@pytest.mark.parametrize(("name", "images", "masks", "options"), REAL_SETS)
def test_upstreams_own_samples(name, images, masks, options, tmp_path):
    dataset = {"type": "BaseSegDataset", "data_root": str(SAMPLES / f"pseudo_{name}")}
    compare(dataset | folders(images, masks) | options, tmp_path)
