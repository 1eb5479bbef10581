"""MMEngine trains 20 steps and saves on the way. Keel takes the rest from its checkpoint."""

import copy
import json
import subprocess

import pytest
import torch
from runs import Recorder, assert_same_tensors, run_keel
from safetensors.torch import load_file

from peer import BUILD, ROOT, build_runner, resolved_config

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
    # MMEngine's average of buffers stops their counters, and Keel updates statistics once a step.
    left_out = ("tracked",) if iterations_per_step == 1 else ("tracked", "_mean", "_var")
    compared = {name: own for name, own in ours.weights.items() if not name.endswith(left_out)}
    assert_same_tensors(compared, {name: theirs.weights[name] for name in compared}, 1e-8)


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


@pytest.mark.parametrize(
    "name", ["beit", "crnn", "csn", "dbnet", "faster_rcnn", "fcos", "mvxnet", "pspnet"]
)
def test_each_state_reaches_its_parameter(tmp_path, name):
    """Each parameter's state is a copy of it, so one that went astray would show."""
    config = resolved_config(ROOT / f"tests/goldens/{name}.yaml")
    wrapper = {
        key: config.get("optim_wrapper", {}).get(key) for key in ("constructor", "paramwise_cfg")
    }
    wrapper = {key: value for key, value in wrapper.items() if value}
    wrapper["optimizer"] = {"type": "SGD", "lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}
    settings = {key: config[key] for key in ("model", "default_scope")}
    runner = build_runner(settings | {"log_level": "ERROR"}, tmp_path / "mmengine")
    optimizer = runner.build_optim_wrapper(copy.deepcopy(wrapper)).optimizer
    for parameter in runner.model.parameters():
        torch.nn.init.normal_(parameter)
        if parameter.requires_grad:
            optimizer.state[parameter] = {"momentum_buffer": parameter.detach().clone()}
    saved = {"state_dict": runner.model.state_dict(), "optimizer": optimizer.state_dict()}
    meta = {"mmengine_version": "", "epoch": 0, "iter": 1}
    torch.save(saved | {"meta": meta}, tmp_path / "iter_1.pth")

    loop = {"train_cfg": {"max_iters": 1}, "train_dataloader": config["train_dataloader"]}
    (tmp_path / "config.json").write_text(json.dumps(settings | loop | {"optim_wrapper": wrapper}))
    flags = ["--config", "config.json", "--work-dir", "keel", "--resume", "iter_1.pth"]
    subprocess.run([BUILD / "test_trainer", *flags, "--device", "cpu"], cwd=tmp_path, check=True)
    states = load_file(tmp_path / "keel/checkpoints/last/optimizer.safetensors")
    assert states
    for key, state in states.items():
        assert torch.equal(state, saved["state_dict"][key.removesuffix(".momentum_buffer")]), key
