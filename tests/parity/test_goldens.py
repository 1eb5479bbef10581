"""Computes each golden of tests/goldens in its toolbox. With --record, it writes the files."""

import json
import subprocess
from collections import defaultdict

import pytest
import torch
from draws import (
    PARALLEL_DROPOUTS,
    follow_denoising,
    follow_dropouts,
    follow_mixing,
    follow_parallel_dropouts,
    follow_samplers,
    mend_focal_loss,
    widen_casts,
    widen_everything,
    widen_operators,
)
from feeders import FEEDERS
from safetensors.torch import load_file

from peer import BUILD, ROOT, build_runner, resolved_config
from two_stream import TwoStream, slrt_name

GOLDENS = ROOT / "tests/goldens"


def digest(tensor):
    values = tensor.detach().flatten().double()
    wave = torch.arange(len(values), dtype=torch.float64).cos()
    return [values.norm().item(), values.dot(wave).item()]


def summarize(losses, parameters, predictions):
    groups = defaultdict(list)
    for name, parameter in sorted(parameters.items()):
        if parameter.requires_grad:
            gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            groups[".".join(name.split(".")[:2])].append(gradient.flatten())
    return {
        "losses": {name: value.item() for name, value in losses.items()},
        "gradients": {name: digest(torch.cat(parts)) for name, parts in groups.items()},
        "predictions": {name: digest(tensor) for name, tensor in predictions.items()},
    }


def compute_in_toolbox(config, folder, monkeypatch):
    settings = {key: config[key] for key in ("model", "default_scope")}
    runner = build_runner(settings | {"log_level": "ERROR"}, folder / "mmengine")
    model, weights = runner.model.double(), load_file(folder / "dump/weights.safetensors")
    # Keel computes SVTR's masks of windows, which upstream stores.
    weights |= {name: mask for name, mask in model.state_dict().items() if name.endswith(".mask")}
    count = config["train_dataloader"]["batch_size"]
    samples = [load_file(folder / f"dump/sample_{i}.safetensors") for i in range(count)]
    batch = load_file(folder / "dump/batch_1_0.safetensors")
    widen_operators(monkeypatch)
    kind = config["model"]["type"]
    follow_dropouts(folder)(runner)
    if kind in PARALLEL_DROPOUTS:
        follow_parallel_dropouts(monkeypatch, folder, model)
    if "FocalLoss" in str(config["model"].get("decode_head")):
        mend_focal_loss(monkeypatch)
        widen_casts(monkeypatch)
    if kind == "DINO":
        counts = [len(sample["gt_bboxes"]) for sample in samples]
        follow_denoising(monkeypatch, folder, model.dn_query_generator, counts)
    if kind in ("GFL", "YOLOX", "RTMDet", "DETR", "DINO"):
        widen_everything(monkeypatch)
    if kind == "YOLOX":
        model.bbox_head.use_l1 = "custom_hooks" in config
    if config["default_scope"] == "mmdet":
        follow_samplers(monkeypatch, folder, config)
    if "mix_partners" in batch:
        follow_mixing(monkeypatch, folder)
    if "mix_partners" in batch or kind in ("FCOS", "ATSS"):
        widen_casts(monkeypatch)
    feeder = FEEDERS[config["default_scope"]](model, samples, batch, monkeypatch)

    def run(mode):
        model.load_state_dict(weights, strict=True)  # Training changes BatchNorm's statistics.
        model.train(mode == "loss")
        return model(**model.data_preprocessor(feeder.data(), mode == "loss"), mode=mode)

    total, losses = model.parse_losses(run("loss"))
    total.backward()
    if "gt_masks" in batch:  # Masks are pasted in float32.
        widen_everything(monkeypatch)
    with torch.no_grad():
        predictions = feeder.fields_of(run("predict"))
    outputs = feeder.outputs_of(lambda: run("tensor"))
    golden = summarize(losses, dict(model.named_parameters(remove_duplicate=False)), predictions)
    if outputs:
        golden["outputs"] = {name: digest(tensor) for name, tensor in outputs.items()}
    return golden


def compute_two_stream(folder):
    model = TwoStream(1, 5, 16, 24, 0).double()
    names = {name: "recognition_network." + slrt_name(name) for name in model.state_dict()}
    weights = load_file(folder / "dump/weights.safetensors")
    weights = {name: weights[own] for name, own in names.items()}
    batch = load_file(folder / "dump/batch_1_0.safetensors")
    model.load_state_dict(weights)
    losses = model(batch)
    losses["loss"] = sum(losses.values())
    losses["loss"].backward()

    model.eval().load_state_dict(weights)
    predictions = {}
    heads = {"rgb": "", "keypoint": "_keypoint", "fuse": "_fuse"}
    for name, suffix in heads.items():
        getattr(model, f"visual_head{suffix}").register_forward_hook(
            lambda _head, _inputs, logs, name=name: predictions.update({name: logs})
        )
    with torch.no_grad():
        model(batch)
    parameters = {names[name]: value for name, value in model.named_parameters()}
    return summarize(losses, parameters, predictions)


def to_text(golden):
    """JSON with one entry on each line."""
    parts = []
    for part, entries in golden.items():
        lines = [f"    {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items()]
        parts.append(f'  "{part}": {{\n' + ",\n".join(lines) + "\n  }")
    return "{\n" + ",\n".join(parts) + "\n}\n"


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDENS.glob("[!_]*.yaml")))
def test_golden(name, tmp_path, monkeypatch, request):
    path = GOLDENS / f"{name}.yaml"
    subprocess.run([BUILD / "golden_inputs", path, tmp_path / "dump"], check=True)
    if name == "two_stream":
        golden = compute_two_stream(tmp_path)
    else:
        golden = compute_in_toolbox(resolved_config(path), tmp_path, monkeypatch)
    # A golden of zeros would pass whatever the model computes.
    assert all(value > 0 for entry, value in golden["losses"].items() if "loss" in entry)
    assert all(norm > 0 for norm, _ in golden["predictions"].values()), golden["predictions"]

    if request.config.getoption("record"):
        path.with_suffix(".json").write_text(to_text(golden))
    for part, entries in json.loads(path.with_suffix(".json").read_text()).items():
        assert golden[part].keys() == entries.keys()
        for entry, value in entries.items():
            assert golden[part][entry] == pytest.approx(value, rel=1e-6, abs=1e-9), entry
