"""TensorBoard reads the events, and a scripted torchvision network trains as in Python."""

import io
import json
import subprocess

import pytest
import torch
import torchvision
from PIL import Image
from runs import run_keel
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from torchvision.models._utils import IntermediateLayerGetter

from peer import BUILD, read_metrics


def test_tensorboard_shows_a_rewound_run_once(config, tmp_path):
    path, work = tmp_path / "config.json", tmp_path / "run"
    path.write_text(json.dumps(config))
    command = [BUILD / "trainer", "--config", path, "--work-dir", work]
    subprocess.run(command, check=True)
    subprocess.run([*command, "--resume", work / "checkpoints/step_00000010"], check=True)

    events = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 0})
    events.AddRunsFromDirectory(str(work / "tensorboard")).Reload()
    provider = data_provider.MultiplexerDataProvider(events, str(work))
    everything = {"ctx": RequestContext(), "experiment_id": "", "downsample": 1000}
    curves = provider.read_scalars(plugin_name="scalars", **everything)["."]
    for phase, name in [("train", "loss"), ("train", "lr"), ("val", "accuracy/top1")]:
        lines = read_metrics(work, phase)
        curve = curves[f"{phase}/{name}"]
        assert [point.step for point in curve] == [line["step"] for line in lines]
        assert [point.value for point in curve] == pytest.approx([line[name] for line in lines])

    pictures = provider.read_blob_sequences(plugin_name="images", **everything)["."]
    assert len(pictures) == 6
    png = provider.read_blob(RequestContext(), blob_key=pictures["val/0"][-1].values[2].blob_key)
    assert Image.open(io.BytesIO(png)).size == (448, 448)


def test_a_scripted_backbone_has_pythons_gradients_and_statistics(config, images, tmp_path):
    torch.manual_seed(0)
    network = IntermediateLayerGetter(torchvision.models.resnet18(), {"layer2": "out"})
    torch.jit.script(network).save(tmp_path / "net.pt")
    config["model"]["backbone"] = {"type": "TorchScriptBackbone", "path": str(tmp_path / "net.pt")}
    config["model"]["head"]["in_channels"] = 128
    config["model"]["data_preprocessor"] = {"mean": [128], "std": [64], "to_rgb": True}
    config["train_cfg"] = {"by_epoch": False, "max_iters": 1}
    run = run_keel(config, tmp_path, flags=["--allow-code"])

    lines = [line.split() for line in (images / "list.txt").read_text().splitlines()[:8]]
    batch = torch.stack([torchvision.io.decode_image(images / name) for name, _ in lines])
    pooled = network.double()((batch.double() - 128) / 64)["out"].mean((2, 3))
    logits = pooled @ run.start["head.fc.weight"].T + run.start["head.fc.bias"]
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor([int(n) for _, n in lines]))
    loss.backward()

    assert run.series("loss") == pytest.approx([loss.item()], rel=1e-9)
    for name, parameter in network.named_parameters():
        torch.testing.assert_close(run.gradients[f"backbone.{name}"], parameter.grad)
    for name, buffer in network.named_buffers():
        torch.testing.assert_close(run.weights[f"backbone.{name}"], buffer)
