"""MMClassification trains 20 steps and saves on the way. Keel takes the rest from its file."""

import json

import mmcv
import numpy as np
import pytest
import torch
from mmcls.apis import train_model
from mmcls.datasets import build_dataset
from mmcls.models import build_classifier
from old_runs import keel, write_config
from PIL import Image
from safetensors.torch import load_file

ADAMW_IN_GROUPS = {
    "type": "AdamW",
    "lr": 1e-3,
    "weight_decay": 0.05,
    "paramwise_cfg": {"norm_decay_mult": 0, "custom_keys": {"layer3": {"lr_mult": 0.1}}},
}
BY_ITERATIONS = {"type": "IterBasedRunner", "max_iters": 20}


@pytest.fixture
def settings(tmp_path):
    """A run without a random choice, of 5 steps an epoch. Normalising is exact in float32."""
    random = np.random.default_rng(0)
    for number in range(20):
        pixels = random.integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).resize((64, 64)).save(tmp_path / f"{number}.png")
    (tmp_path / "list.txt").write_text("".join(f"{n}.png {n % 3}\n" for n in range(20)))
    dataset = {
        "type": "CustomDataset",
        "data_prefix": str(tmp_path),
        "ann_file": str(tmp_path / "list.txt"),
        "classes": ["a", "b", "c"],
        "pipeline": [
            {"type": "LoadImageFromFile"},
            {"type": "Normalize", "mean": [128] * 3, "std": [64] * 3, "to_rgb": True},
            {"type": "ImageToTensor", "keys": ["img"]},
            {"type": "ToTensor", "keys": ["gt_label"]},
            {"type": "Collect", "keys": ["img", "gt_label"]},
        ],
    }
    backbone = {"type": "ResNet", "depth": 18, "stem_channels": 4, "base_channels": 4}
    return {
        "model": {
            "type": "ImageClassifier",
            "backbone": backbone | {"frozen_stages": 1, "zero_init_residual": False},
            "neck": {"type": "GlobalAveragePooling"},
            "head": {"type": "LinearClsHead", "in_channels": 32, "num_classes": 3},
        },
        "data": {
            "samples_per_gpu": 4,
            "workers_per_gpu": 0,
            "train_dataloader": {"shuffle": False, "persistent_workers": False},
            "train": dataset,
        },
        "optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9, "weight_decay": 1e-4},
        "optimizer_config": {"grad_clip": None},
        "lr_config": {"policy": "poly", "by_epoch": False, "warmup": "linear", "warmup_iters": 14},
        "runner": {"type": "EpochBasedRunner", "max_epochs": 4},
        "checkpoint_config": {"interval": 2},
        "log_config": {"interval": 1, "hooks": []},
        "workflow": [("train", 1)],
        "resume_from": None,
        "load_from": None,
    }


def train_in_mmcls(path, work):
    """The loss of each step, and the last weights as validation would score them."""
    config = mmcv.Config.fromfile(path)
    config.merge_from_dict({"work_dir": str(work), "gpu_ids": [0], "device": "cpu", "seed": 0})
    model = build_classifier(config.model)
    model.init_weights()
    model.double().backbone.register_forward_pre_hook(lambda _, images: images[0].double())
    losses = []
    model.head.compute_loss.register_forward_hook(lambda *call: losses.append(call[-1].item()))
    train_model(model, build_dataset(config.data.train), config, device="cpu", meta={"seed": 5})
    return losses, model.state_dict()


@pytest.mark.parametrize(
    ("changes", "name", "done"),
    [
        ({}, "epoch_2.pth", 10),
        ({"optimizer": ADAMW_IN_GROUPS}, "epoch_2.pth", 10),
        ({"custom_hooks": [{"type": "EMAHook", "momentum": 0.01}]}, "epoch_2.pth", 10),
        (
            {"custom_hooks": [{"type": "EMAHook", "momentum": 0.01, "priority": 49}]},
            "epoch_2.pth",
            10,
        ),
        ({"runner": BY_ITERATIONS, "checkpoint_config": {"interval": 7}}, "iter_7.pth", 7),
        ({"checkpoint_config": {"interval": 7, "by_epoch": False}}, "epoch_2.pth", 7),
    ],
    ids=["SGD", "AdamW groups", "EMA", "EMA before saving", "iterations", "within an epoch"],
)
def test_the_next_steps(settings, tmp_path, monkeypatch, changes, name, done):
    monkeypatch.setattr("time.sleep", lambda _: None)
    settings |= changes
    losses, weights = train_in_mmcls(write_config(tmp_path, settings), tmp_path / "python")

    path = write_config(tmp_path, settings | {"resume_from": str(tmp_path / "python" / name)})
    exact = ["runtime={precision: fp64, device: cpu, threads: 1}"]
    resumed = keel("--config", path, "--work-dir", tmp_path / "keel", overrides=exact)
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert "Not carried over" in resumed.stdout and "seed 5" in resumed.stdout, resumed.stdout

    lines = map(json.loads, (tmp_path / "keel/metrics.jsonl").read_text().splitlines())
    ours = [line["loss"] for line in lines if line["phase"] == "train"]
    assert ours == pytest.approx(losses[done:], rel=0, abs=1e-9)
    for key, tensor in load_file(tmp_path / "keel/checkpoints/last/model.safetensors").items():
        torch.testing.assert_close(tensor, weights[key], rtol=1e-7, atol=1e-10, msg=key)
