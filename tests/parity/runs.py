"""Trains one config in Keel, then in MMEngine from the same weights."""

import copy
import json
import subprocess
from dataclasses import dataclass, field

import pytest
import torch
from mmengine.hooks import Hook
from safetensors.torch import load_file

from peer import BUILD, build_runner, read_metrics


@dataclass
class Run:
    train: list = field(default_factory=list)
    val: list = field(default_factory=list)
    start: dict = field(default_factory=dict)
    #: Of the first step, before any clipping.
    gradients: dict = field(default_factory=dict)
    #: As a checkpoint holds them at the end.
    weights: dict = field(default_factory=dict)

    def series(self, name):
        return [record[name] for record in self.train]


def run_keel(config, folder, precision="fp64", flags=(), launcher=()):
    config = copy.deepcopy(config)
    config["runtime"] = {"precision": precision, "device": "cpu"}
    config.setdefault("custom_hooks", []).append({"type": "Dump", "folder": str(folder / "dump")})
    path, work = folder / "config.json", folder / "keel"
    path.write_text(json.dumps(config))
    subprocess.run(
        [*launcher, BUILD / "test_trainer", "--config", path, "--work-dir", work, *flags],
        check=True,
    )
    return Run(
        read_metrics(work, "train"),
        read_metrics(work, "val"),
        load_file(folder / "dump/weights.safetensors"),
        load_file(folder / "dump/gradients_1.safetensors"),
        load_file(work / "checkpoints/last/model.safetensors"),
    )


class Recorder(Hook):
    def __init__(self):
        self.run = Run()

    def before_train_iter(self, runner, *_, **__):
        group = runner.optim_wrapper.param_groups[0]
        momentum = group.get("momentum", group.get("betas", [None])[0])
        self.run.train.append({"lr": group["lr"], "momentum": momentum})

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.run.train[-1] |= {name: value.item() for name, value in outputs.items()}

    def after_val_epoch(self, runner, metrics=None):
        self.run.val.append(dict(metrics))

    def after_train(self, runner):
        checkpoint = {"state_dict": copy.deepcopy(runner.model.state_dict())}
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        self.run.weights = checkpoint["state_dict"]


def run_mmengine(config, folder, start, dtype=torch.float64, prepare=lambda runner: None):
    config = copy.deepcopy(config)
    config["default_hooks"]["checkpoint"] = None
    runner = build_runner(config, folder / "mmengine")
    runner.model.to(dtype).load_state_dict(start, strict=True)
    runner.model.init_weights = lambda: None
    prepare(runner)
    recorder = Recorder()
    runner.register_hook(recorder, "LOWEST")
    for name, parameter in runner.model.named_parameters():

        def keep_first(gradient, name=name):
            recorder.run.gradients.setdefault(name, gradient.clone())

        if parameter.requires_grad:
            parameter.register_hook(keep_first)
    runner.train()
    return recorder.run


def run_both(config, folder):
    ours = run_keel(config, folder)
    return ours, run_mmengine(config, folder, ours.start)


def assert_same_tensors(ours, theirs, tolerance=1e-6):
    """By relative L2 distance, with an absolute floor."""
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        distance = (ours[name].double() - tensor.double()).norm()
        assert distance <= tolerance * (tensor.double().norm() + 1e-6), name


def assert_same_training(ours, theirs):
    """Each value of each step, the first gradients and the last weights."""
    for name in theirs.train[0].keys() - {"momentum"}:
        assert ours.series(name) == pytest.approx(theirs.series(name), rel=1e-6), name
    assert_same_tensors(ours.gradients, theirs.gradients)
    assert_same_tensors(ours.weights, theirs.weights)


def assert_same_first_losses(ours, theirs):
    for name in (name for name in theirs.train[0] if "loss" in name):
        assert ours.train[0][name] == pytest.approx(theirs.train[0][name], rel=1e-4), name


def assert_same_distributions(ours, theirs):
    """Two draws of a model's starting weights have the same names, shapes, spreads and means."""
    assert {k: v.shape for k, v in ours.items()} == {k: v.shape for k, v in theirs.items()}
    for key, tensor in theirs.items():
        if tensor.numel() == 1 and tensor.dim() > 0:  # One draw says nothing.
            continue
        (spread, mean), (own_spread, own_mean) = (
            map(float, torch.std_mean(each.double(), correction=0)) for each in (tensor, ours[key])
        )
        chance = 4 / tensor.numel() ** 0.5
        assert own_spread == pytest.approx(spread, rel=max(0.1, chance), abs=2e-6), key
        assert own_mean == pytest.approx(mean, abs=max(0.2, 2 * chance) * spread + 1e-6), key


#: What a config needs to be compared step by step.
EVERY_STEP = {
    "default_hooks": {"logger": {"type": "LoggerHook", "interval": 1}},
    "log_processor": {"window_size": 1},
    "log_level": "WARNING",
    "randomness": {"seed": 0},
}
