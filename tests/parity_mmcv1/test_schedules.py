"""Every step's learning rate and momentum against those that MMCV 1.x's own runners set."""

import json
import logging

import mmcv.runner
import pytest
import torch
from old_runs import keel, write_config

EPOCHS, EPOCH = 6, 5

POLICIES = [
    {"policy": "fixed"},
    {"policy": "step", "step": [2, 4]},
    {"policy": "step", "step": 2, "gamma": 0.5, "min_lr": 0.03},
    {"policy": "exp", "gamma": 0.9},
    {"policy": "poly", "power": 0.9, "min_lr": 1e-3},
    {"policy": "inv", "gamma": 0.3, "power": 0.7},
    {"policy": "CosineAnnealing", "min_lr": 1e-3},
    {"policy": "CosineAnnealing", "min_lr_ratio": 0.01},
    {"policy": "FlatCosineAnnealing", "min_lr": 0, "start_percent": 0.75},
    {"policy": "LinearAnnealing", "min_lr_ratio": 0.1},
    {
        "policy": "CosineRestart",
        "periods": [2, 3, 25],
        "restart_weights": [1, 0.5, 0.2],
        "min_lr": 1e-3,
    },
    {"policy": "cyclic"},
    {
        "policy": "cyclic",
        "cyclic_times": 4,
        "gamma": 0.5,
        "target_ratio": 3.0,
        "anneal_strategy": "linear",
    },
    {
        "policy": "cyclic",
        "cyclic_times": 2,
        "gamma": 0.5,
        "step_ratio_up": 0.0,
        "target_ratio": (2, 0.1),
    },
    {"policy": "OneCycle", "max_lr": 0.2},
    {"policy": "OneCycle", "max_lr": 0.2, "three_phase": True, "total_steps": 40, "div_factor": 5},
]
WARMUPS = [
    {},
    {"warmup": "linear", "warmup_iters": 13, "warmup_ratio": 1e-3},
    {"warmup": "exp", "warmup_iters": 3, "warmup_by_epoch": True},
    {"warmup": "constant", "warmup_iters": 7, "warmup_ratio": 0.3, "by_epoch": False},
]
MOMENTA = [
    {"policy": "step", "step": [2, 4], "gamma": 0.9},
    {"policy": "CosineAnnealing", "min_momentum_ratio": 0.8, "warmup": "linear", "warmup_iters": 4},
    {"policy": "LinearAnnealing", "min_momentum": 0.5, "by_epoch": False},
    {"policy": "cyclic", "target_ratio": (0.85 / 0.95, 1), "cyclic_times": 2},
    {"policy": "OneCycle"},
    {"policy": "OneCycle", "three_phase": True, "anneal_strategy": "linear"},
]
BY_EPOCH = {"type": "EpochBasedRunner", "max_epochs": EPOCHS}
BY_ITERATION = {"type": "IterBasedRunner", "max_iters": EPOCHS * EPOCH}


class Recorder(torch.nn.Linear):
    def train_step(self, _batch, optimizer):
        group = optimizer.param_groups[0]
        self.rates.append((group["lr"], group["momentum"]))
        return {"loss": self.weight.sum()}


def in_mmcv(settings, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    model = Recorder(1, 1)
    model.rates = []
    optimizer = mmcv.runner.build_optimizer(model, settings["optimizer"])
    parts = {"model": model, "optimizer": optimizer, "logger": logging.getLogger("mmcv")}
    runner = mmcv.runner.build_runner(settings["runner"], default_args=parts)
    momentum = settings.get("momentum_config")
    runner.register_training_hooks(
        dict(settings["lr_config"]), momentum_config=momentum and dict(momentum)
    )
    runner.run([torch.utils.data.DataLoader(range(EPOCH))], [("train", 1)])
    return model.rates


def in_keel(settings, folder):
    backbone = {"type": "ResNet_CIFAR", "depth": 18, "num_stages": 1, "base_channels": 2}
    backbone |= {"stem_channels": 2, "strides": [1], "dilations": [1], "out_indices": [0]}
    dataset = {"type": "GeneratedShapes", "size": 2 * EPOCH, "image_size": 8}
    rest = {
        "model": {"type": "ImageClassifier", "backbone": backbone},
        "data": {"samples_per_gpu": 2, "train": dataset},
        "log_config": {"interval": 1},
    }
    config = write_config(folder, settings | rest)
    done = keel("--config", config, "--work-dir", folder / "run", overrides=["runtime.threads=1"])
    assert done.returncode == 0, done.stderr
    lines = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines())
    return [(line["lr"], line.get("momentum", 0.9)) for line in lines]


def compare(tmp_path, monkeypatch, **settings):
    settings["optimizer"] = {"type": "SGD", "lr": 0.05, "momentum": 0.9}
    theirs, ours = in_mmcv(settings, monkeypatch), in_keel(settings, tmp_path)
    assert len(ours) == EPOCHS * EPOCH
    for own, expected in zip(ours, theirs, strict=True):
        assert own == pytest.approx(expected, rel=1e-12, abs=1e-18)


@pytest.mark.parametrize("warmup", WARMUPS, ids=str)
@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_learning_rate(tmp_path, monkeypatch, policy, warmup):
    compare(tmp_path, monkeypatch, runner=BY_EPOCH, lr_config=policy | warmup)


@pytest.mark.parametrize("policy", [POLICIES[1], POLICIES[4], POLICIES[6]], ids=str)
def test_an_iteration_based_runner_counts_iterations(tmp_path, monkeypatch, policy):
    compare(tmp_path, monkeypatch, runner=BY_ITERATION, lr_config=policy | WARMUPS[1])


@pytest.mark.parametrize("policy", MOMENTA, ids=str)
def test_momentum(tmp_path, monkeypatch, policy):
    compare(tmp_path, monkeypatch, runner=BY_EPOCH, lr_config=POLICIES[0], momentum_config=policy)
