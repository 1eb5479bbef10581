"""`trainer score` against MMSegmentation's IoUMetric, and saliency scores against NumPy."""

import json
import subprocess

import numpy as np
import pytest
import torch
from mmseg.evaluation import IoUMetric
from PIL import Image

from peer import TRAINER, read_metrics


def score(folder, masks, metric, **dataset):
    """Of the predictions in `folder`/out, which are named by their numbers."""
    for name in ("images", "masks"):
        (folder / name).mkdir()
        for number, mask in enumerate(masks):
            Image.fromarray(mask).save(folder / name / f"{number}.png")
    dataset |= {
        "type": "BaseSegDataset",
        "data_root": str(folder),
        "data_prefix": {"img_path": "images", "seg_map_path": "masks"},
        "img_suffix": ".png",
    }
    config = {
        "default_scope": "mmseg",
        "test_dataloader": {"dataset": dataset},
        "test_evaluator": metric,
    }
    (folder / "config.json").write_text(json.dumps(config))
    command = [TRAINER, "score", "--config", folder / "config.json", "--work-dir", folder]
    subprocess.run([*command, "--predictions", folder / "out"], check=True)
    line = read_metrics(folder, "test")[-1]
    return {name: line[name] for name in line.keys() - {"phase", "step", "epoch"}}


@pytest.mark.parametrize("reduce_zero_label", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"iou_metrics": ["mFscore", "mDice", "mIoU"], "beta": 2, "prefix": "test"},
        {"iou_metrics": ["mIoU", "mFscore"], "nan_to_num": -1, "ignore_index": 255},
    ],
    ids=str,
)
def test_iou_of_the_files_that_upstream_saves(tmp_path, settings, reduce_zero_label):
    # Class 5 is never guessed, 6 never labelled, and 7 neither.
    random = np.random.default_rng(0)
    metainfo = {"classes": list("abcdefgh")}
    upstream = IoUMetric(output_dir=str(tmp_path / "out"), **settings)
    upstream.dataset_meta = metainfo
    masks = []
    for number in range(20):
        truth = random.choice(np.uint8([0, 0, 1, 2, 3, 4, 5, 255]), random.integers(5, 90, 2))
        right = (random.uniform(size=truth.shape) < 0.6) & (truth < 5)
        guess = np.where(right, truth, random.choice([0, 1, 2, 3, 4, 6], truth.shape))
        sample = {
            "pred_sem_seg": {"data": torch.tensor(guess)},
            "gt_sem_seg": {"data": torch.tensor(truth)},
            "img_path": f"{number}.png",
            "reduce_zero_label": reduce_zero_label,
        }
        upstream.process({}, [sample])
        masks.append(truth + np.uint8(reduce_zero_label))
    metric = {"type": "IoUMetric", **settings}
    ours = score(tmp_path, masks, metric, metainfo=metainfo, reduce_zero_label=reduce_zero_label)
    assert ours == pytest.approx(upstream.evaluate(len(masks)), abs=1e-4)


def test_saliency_by_its_definition(tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "out").mkdir()
    masks, curves, errors = [], [], []
    for number in range(20):
        mask = random.integers(0, 256 if number else 9, random.integers(5, 60, 2), np.uint8)
        noisy = mask * random.uniform(0.2, 1) + random.normal(40, 20, mask.shape)
        guess = noisy.clip(0, 255).astype(np.uint8)
        Image.fromarray(guess).save(tmp_path / f"out/{number}.png")
        masks.append(mask)

        truth, value = mask > 128, guess / 255
        value = (value - value.min()) / (value.max() - value.min())
        chosen = (value * 255).astype(np.uint8) >= np.arange(256)[:, None, None]
        right = (chosen & truth).sum((1, 2))
        curves.append(1.3 * right / (0.3 * truth.sum() + chosen.sum((1, 2))))
        errors.append(np.abs(value - truth).mean())
    pipeline = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations", "binarize": 129}]
    ours = score(tmp_path, masks, {"type": "SaliencyMetric"}, pipeline=pipeline)
    expected = {"maxF": np.mean(curves, 0).max(), "MAE": np.mean(errors)}
    assert ours == pytest.approx(expected, abs=1e-9)
