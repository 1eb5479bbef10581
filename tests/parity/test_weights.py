"""Weights go both ways, and names of published weights mean what they do in MMEngine."""

import copy
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
import torch
import torchvision
from mmengine.config import Config
from mmengine.runner import load_checkpoint
from mmengine.runner.checkpoint import get_external_models, get_torchvision_models
from runs import Recorder, assert_same_tensors, run_keel
from safetensors.torch import load_file

from peer import TRAINER, build_runner, read_metrics

EMA = {"type": "EMAHook", "momentum": 0.2}


def trainer(*arguments):
    command = [TRAINER, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def export(source, out):
    return trainer("export", "--checkpoint", source, "--out", out, "--force")


@pytest.fixture
def short(config):
    config["train_cfg"] |= {"max_epochs": 1, "val_interval": 1}
    return config


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty hub cache. Should a name miss it, the request ends at a deaf port on loopback."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        folder = Path(torch.hub.get_dir()) / "checkpoints"
        folder.mkdir(parents=True)
        yield folder


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
def test_an_export_loads_strictly_and_scores_the_same(short, tmp_path, precision):
    from mmpretrain import init_model

    classes = ["ant", "bee", "chèvre", "猫"]
    short["train_dataloader"]["dataset"]["classes"] = classes
    short["custom_hooks"] = [EMA]
    ours = run_keel(short, tmp_path, precision)
    for name in ("w.pth", "w.safetensors"):
        export(tmp_path / "keel", tmp_path / name)

    runner = build_runner(short | {"custom_hooks": []}, tmp_path / "mmengine")
    load_checkpoint(runner.model, str(tmp_path / "w.pth"), strict=True)
    theirs = runner.val()
    assert {name: ours.val[-1][name] for name in theirs} == pytest.approx(theirs)
    model = init_model(Config(short), str(tmp_path / "w.pth"))
    assert list(model._dataset_meta["classes"]) == classes

    for weights in (
        torch.load(tmp_path / "w.pth", weights_only=True)["state_dict"],
        torch.load(tmp_path / "w.pth", weights_only=True, mmap=True)["state_dict"],
        load_file(tmp_path / "w.safetensors"),
    ):
        assert_same_tensors(weights, ours.weights)
        for name, expected in runner.model.state_dict().items():
            assert weights[name].dtype == expected.dtype
            assert weights[name].stride() == expected.stride()
        runner.model.load_state_dict(weights, strict=True)


def test_an_mmengine_checkpoint_scores_the_same_and_starts_a_run(short, tmp_path):
    short["custom_hooks"] = [EMA]
    runner = build_runner(copy.deepcopy(short), tmp_path / "mmengine")
    recorder = Recorder()
    runner.register_hook(recorder, "LOWEST")
    runner.train()
    (theirs,) = recorder.run.val
    path = tmp_path / "mmengine/epoch_1.pth"
    saved = torch.load(path, weights_only=False)
    assert {"message_hub", "optimizer", "ema_state_dict"} <= saved.keys()

    config = tmp_path / "test.json"
    config.write_text(json.dumps(short))
    trainer("test", "--config", config, "--checkpoint", path, "--work-dir", tmp_path / "test")
    (ours,) = read_metrics(tmp_path / "test", "test")
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)

    start = run_keel(short | {"load_from": str(path)}, tmp_path).start
    assert_same_tensors(start, saved["state_dict"], tolerance=0)


def test_an_old_torchvision_file_fills_a_backbone_from_the_cache(short, tmp_path, cache):
    weights = torchvision.models.resnet18().state_dict()
    weights = {name: tensor for name, tensor in weights.items() if "num_batches" not in name}
    torch.save(weights, cache / "resnet18-f37072fd.pth", _use_new_zipfile_serialization=False)
    pretrained = {"type": "Pretrained", "checkpoint": "torchvision://resnet18"}
    short["model"]["backbone"] = {"type": "ResNet", "depth": 18, "init_cfg": pretrained}
    short["model"]["head"]["in_channels"] = 512

    start = run_keel(short, tmp_path, "fp32").start
    for name, tensor in weights.items():
        assert name.startswith("fc.") or torch.equal(start[f"backbone.{name}"], tensor)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_random_views_are_read_as_torch_reads_them(tmp_path, zipped, protocol):
    torch.manual_seed(protocol)
    storage = torch.randn(4000)
    tensors = {}
    for number in range(300):
        shape, strides = torch.randint(0, 6, (2, number % 5)).tolist()
        tensors[str(number)] = storage.as_strided(shape, strides, number * 11)
    tensors["tagged"] = storage[:3]
    tensors["tagged_parameter"] = torch.nn.Parameter(storage[:3])
    tensors["tagged"].note = tensors["tagged_parameter"].note = "an attribute"
    path = tmp_path / "résumé.pth"
    torch.save(tensors, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)

    export(path, tmp_path / "w.pth")
    read = torch.load(tmp_path / "w.pth", weights_only=True)["state_dict"]
    assert read.keys() == tensors.keys()
    assert all(torch.equal(read[name], tensor) for name, tensor in tensors.items())


def test_names_of_resnets_resolve_as_in_mmengine(tmp_path, cache):
    urls = {f"torchvision://{name}": url for name, url in get_torchvision_models().items()}
    urls |= {f"open-mmlab://{name}": url for name, url in get_external_models().items()}
    wanted = re.compile(r"torchvision://(wide_)?resnex?t\d|open-mmlab://(\w+/)?resnex?t\d")
    urls = {name: url for name, url in urls.items() if wanted.match(name)}
    assert len(urls) > 50
    for name, url in urls.items():
        torch.save({"weight": torch.ones(1)}, cache / url.rsplit("/", 1)[1])
        assert f"{url} is cached" in export(name, tmp_path / "w.pth")
