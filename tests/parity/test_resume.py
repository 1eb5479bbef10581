"""MMEngine trains 20 steps and saves on the way. Keel takes the rest from its checkpoint."""

import pytest
import torch
from runs import Recorder, assert_same_tensors, run_keel

from peer import build_runner

ADAMW_IN_GROUPS = {
    "optimizer": {"type": "AdamW", "lr": 1e-3, "weight_decay": 0.05},
    "paramwise_cfg": {"norm_decay_mult": 0, "custom_keys": {"layer3": {"lr_mult": 0.1}}},
}
EMA = {"type": "EMAHook", "ema_type": "MomentumAnnealingEMA", "momentum": 0.05, "gamma": 3}


def train_in_mmengine(config, folder):
    runner = build_runner(config, folder / "mmengine")
    runner.model.to(torch.float64)
    recorder = Recorder()
    runner.register_hook(recorder, "LOWEST")
    runner.train()
    return recorder.run


def assert_resumes(config, folder, capfd, name, done, iterations_per_step=1):
    config["param_scheduler"] = [
        {"type": "LinearLR", "start_factor": 0.1, "by_epoch": False, "end": 14},
        {"type": "MultiStepLR", "milestones": [17], "by_epoch": False},
    ]
    theirs = train_in_mmengine(config, folder)
    capfd.readouterr()
    # `run_keel` reads the gradients of a first step, which a resumed run does not take.
    (folder / "dump").mkdir()
    (folder / "dump/gradients_1.safetensors").symlink_to("weights.safetensors")
    ours = run_keel(config, folder, flags=["--resume", folder / "mmengine" / name])
    assert "carried over" not in capfd.readouterr().out

    steps = range(done // iterations_per_step + 1, 20 // iterations_per_step + 1)
    assert ours.series("step") == list(steps)
    if iterations_per_step == 1:
        assert ours.series("loss") == pytest.approx(theirs.series("loss")[done:], rel=0, abs=1e-9)
    assert_same_tensors(ours.weights, theirs.weights, 1e-8)


@pytest.mark.parametrize(
    ("wrapper", "frozen_stages", "hooks"),
    [
        ({}, -1, []),
        ({"optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9, "dampening": 0.3}}, 1, []),
        (ADAMW_IN_GROUPS, -1, []),
        (ADAMW_IN_GROUPS, 1, [EMA]),
        ({"optimizer": {"type": "Adam", "amsgrad": True}}, -1, [EMA | {"update_buffers": True}]),
        ({"optimizer": {"type": "Adadelta", "lr": 0.1}}, -1, []),
    ],
    ids=["SGD", "SGD frozen", "AdamW groups", "AdamW groups frozen EMA", "Adam EMA", "Adadelta"],
)
def test_the_next_10_steps(config, tmp_path, capfd, wrapper, frozen_stages, hooks):
    config["optim_wrapper"] |= wrapper
    config["model"]["backbone"]["frozen_stages"] = frozen_stages
    config["custom_hooks"] = hooks
    assert_resumes(config, tmp_path, capfd, "epoch_2.pth", 10)


def test_from_the_middle_of_an_epoch(config, tmp_path, capfd):
    config["default_hooks"]["checkpoint"] = {
        "type": "CheckpointHook",
        "by_epoch": False,
        "interval": 7,
    }
    assert_resumes(config, tmp_path, capfd, "iter_7.pth", 7)


def test_iterations_under_accumulation(config, tmp_path, capfd):
    config["train_cfg"] = {"by_epoch": False, "max_iters": 20}
    config["train_dataloader"] = config["train_dataloader"] | {"batch_size": 4}
    config["optim_wrapper"]["accumulative_counts"] = 2
    config["default_hooks"]["checkpoint"] = {
        "type": "CheckpointHook",
        "by_epoch": False,
        "interval": 6,
    }
    assert_resumes(config, tmp_path, capfd, "iter_6.pth", 6, iterations_per_step=2)


def test_layer_decay(config, tmp_path, capfd):
    arch = {"embed_dims": 8, "num_layers": 2, "num_heads": 2, "feedforward_channels": 8}
    config["model"]["backbone"] = {"type": "VisionTransformer", "arch": arch, "img_size": 64}
    config["model"]["neck"] = None
    config["model"]["head"] = {
        "type": "VisionTransformerClsHead",
        "in_channels": 8,
        "num_classes": 4,
    }
    config["optim_wrapper"] = {
        "optimizer": {"type": "AdamW", "lr": 1e-3, "weight_decay": 0.05, "eps": 1e-6},
        "constructor": "LearningRateDecayOptimWrapperConstructor",
        "paramwise_cfg": {"layer_decay_rate": 0.5},
    }
    assert_resumes(config, tmp_path, capfd, "epoch_2.pth", 10)
