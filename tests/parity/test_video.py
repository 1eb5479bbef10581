"""ir-CSN against MMAction2, and TwoStream-SLR against the reference on torchvision's S3D."""

import importlib
import subprocess
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from pipelines import KeelRandom, load_samples, step
from runs import (
    EVERY_STEP,
    assert_same_distributions,
    assert_same_first_losses,
    assert_same_tensors,
    assert_same_training,
    run_keel,
    run_mmengine,
)
from safetensors.torch import load_file
from torchvision.models.video import s3d

from peer import BUILD, ROOT, build_runner, read_metrics, resolved_config, with_tuples
from two_stream import TwoStream, slrt_name

registry = importlib.import_module("video_peer").registry
UPSTREAM = Path(registry.__file__).parent / ".mim/configs/recognition/csn"
LENGTHS = (3, 9, 17, 30, 41, 64, 70, 130)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Generated videos of several lengths, and a list that has each twice."""
    folder = tmp_path_factory.mktemp("videos")
    random = np.random.default_rng(0)
    for number, length in enumerate(LENGTHS):
        scene = cv2.resize(random.integers(0, 256, (12, 30, 3), dtype=np.uint8), (240, 48))
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(folder / f"{number}.mp4"), codec, 25, (64, 48))
        for frame in range(length):
            writer.write(scene[:, frame : frame + 64].copy())
        writer.release()
    for split in ("train", "val"):
        (folder / f"{split}.txt").write_text("".join(f"{i}.mp4 {i % 6}\n" for i in range(8)))
    return folder


def csn_config(videos, *overrides):
    basics = ["train_cfg={max_epochs: 1, val_interval: 1}", "param_scheduler=null"]
    basics += ["optim_wrapper={_delete_: true, optimizer: {type: SGD, lr: 0.003, momentum: 0.9}}"]
    basics += [
        f"data_root={videos}",
        "classes=6",
        "model.test_cfg=null",
        "model.cls_head.dropout_ratio=0.0",
    ]
    config = resolved_config(ROOT / "configs/video/ircsn_weizmann.yaml", [*basics, *overrides])
    for name, views, crop in (("train", 1, "CenterCrop"), ("val", 2, "ThreeCrop")):
        loader = config[f"{name}_dataloader"]
        loader.update(batch_size=2, num_workers=0)
        loader["sampler"]["shuffle"] = False
        loader["dataset"]["pipeline"][1:-2] = [
            step("SampleFrames", clip_len=8, frame_interval=2, num_clips=views, test_mode=True),
            step("DecordDecode"),
            step(crop, crop_size=48),
        ]
    # Upstream normalises in float32 whatever the model's type.
    config["model"]["data_preprocessor"].update(mean=[128] * 3, std=[64] * 3)
    return config | EVERY_STEP


def widen_inputs(runner):
    runner.model.backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].double())


CSN_CASES = {
    "standard": [],
    "frozen": ["model.backbone={norm_eval: true, bn_frozen: true, frozen_stages: 1}"],
    "options": [
        "model.backbone={bottleneck_mode: ip, with_pool2: true}",
        "model.cls_head={average_clips: score, label_smooth_eps: 0.0}",
    ],
}


@pytest.mark.parametrize("case", CSN_CASES)
def test_csn_in_float64(case, videos, tmp_path):
    config = csn_config(videos, *CSN_CASES[case])
    ours = run_keel(config, tmp_path)
    theirs = run_mmengine(config, tmp_path, ours.start, prepare=widen_inputs)
    assert_same_training(ours, theirs)
    assert {name: ours.val[0][name] for name in theirs.val[0]} == pytest.approx(theirs.val[0])


def test_csn_first_losses_in_float32(videos, tmp_path):
    config = csn_config(videos)
    ours = run_keel(config, tmp_path, "fp32")
    assert_same_first_losses(ours, run_mmengine(config, tmp_path, ours.start, torch.float32))


def several(random, high, size):
    return np.array([random.randint(high) for _ in range(size)])


@pytest.mark.parametrize(
    "crop",
    [
        step("TenCrop", crop_size=30),
        step("MultiScaleCrop", input_size=40, scales=(1, 0.875, 0.66), num_fixed_crops=13),
    ],
)
def test_crops_of_tsn(crop, videos, tmp_path, monkeypatch):
    frames = [step("SampleFrames", clip_len=1, num_clips=2, test_mode=True), step("DecordDecode")]
    dataset = step("VideoDataset", data_root=str(videos), ann_file="train.txt")
    pipeline = [*frames, step("SeedByName"), crop]
    ours, _ = load_samples(dataset | {"pipeline": pipeline}, "mmaction", tmp_path)
    importlib.import_module("mmaction.utils").register_all_modules()
    upstream = registry.DATASETS.build(dataset | {"pipeline": [step("DecordInit"), *frames, crop]})
    for number in range(len(LENGTHS)):
        monkeypatch.setattr("random.choice", KeelRandom(number).choice)
        np.testing.assert_array_equal(ours[f"{number}.mp4"]["imgs"], upstream[number]["imgs"])


@pytest.mark.parametrize(
    "sampling",
    [
        {"clip_len": 8, "frame_interval": 2},
        {"clip_len": 8, "frame_interval": 2, "num_clips": 3, "test_mode": True},
        {"clip_len": 1, "num_clips": 8},
        {"clip_len": 1, "num_clips": 4, "test_mode": True},
        {"clip_len": 6, "frame_interval": 3, "out_of_bound_opt": "repeat_last"},
    ],
)
def test_the_frames_are_those_that_decord_gives(sampling, videos, tmp_path, monkeypatch):
    steps = [step("SampleFrames", **sampling), step("DecordDecode")]
    dataset = step("VideoDataset", data_root=str(videos), ann_file="train.txt")
    ours, _ = load_samples(
        dataset | {"pipeline": [step("SeedByName"), *steps]}, "mmaction", tmp_path
    )
    importlib.import_module("mmaction.utils").register_all_modules()
    upstream = registry.DATASETS.build(
        with_tuples(dataset | {"pipeline": [step("DecordInit"), *steps]})
    )
    for number in range(len(LENGTHS)):
        monkeypatch.setattr(np.random, "randint", partial(several, KeelRandom(number)))
        own, theirs = ours[f"{number}.mp4"], upstream[number]
        np.testing.assert_array_equal(own["frame_inds"].ravel(), theirs["frame_inds"])
        np.testing.assert_array_equal(own["imgs"].reshape(-1, 48, 64, 3), theirs["imgs"])


@pytest.mark.parametrize(("depth", "parameters"), [(50, 13.13), (152, 29.70)])
def test_upstream_config_takes_a_step_from_the_same_distributions(
    depth, parameters, videos, tmp_path
):
    path = (
        UPSTREAM / f"ircsn_ig65m-pretrained-r{depth}-bnfrozen_8xb12-32x2x1-58e_kinetics400-rgb.py"
    )
    (tmp_path / "one.txt").write_text("7.mp4 399\n")
    place = f"{{ann_file: {tmp_path}/one.txt, data_prefix: {{video: {videos}}}}}"
    places = [f"{use}_dataloader.dataset={place}" for use in ("train", "val")]
    places += ["model.backbone.pretrained=null"]
    model = build_runner(resolved_config(path, places), tmp_path).model
    model.init_weights()

    dump = f"custom_hooks=[{{type: Dump, folder: {tmp_path}, gradient_steps: 0}}]"
    short = ["train_cfg={max_epochs: 1, val_interval: 1}", "default_hooks.logger.interval=1"]
    command = [BUILD / "test_trainer", "--config", path, "--work-dir", tmp_path / "keel"]
    subprocess.run([*command, "--cfg-options", *places, dump, *short], check=True)
    assert read_metrics(tmp_path / "keel", "train")[0]["loss"] > 0
    assert "acc/mean1" in read_metrics(tmp_path / "keel", "val")[0]
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(parameters, abs=0.005)
    assert_same_distributions(load_file(tmp_path / "weights.safetensors"), model.state_dict())


@pytest.mark.parametrize("precision", ["fp64", "fp32"])
def test_two_stream_from_torchvisions_weights(precision, tmp_path):
    torch.manual_seed(0)
    kinetics = s3d().state_dict()
    torch.save(kinetics, tmp_path / "s3d.pth")
    overrides = [
        "model={_delete_: true, type: TwoStreamSLR,"
        " visual_head: {hidden_size: 16, ff_size: 24, dropout: 0},"
        f" s3d: {{freeze_block: 1, pretrained_ckpt: {tmp_path}/s3d.pth}}}}",
        "train_dataloader={batch_size: 3, dataset: {image_size: 48}}",
        "train_cfg={_delete_: true, by_epoch: false, max_iters: 1}",
        "val_dataloader.dataset.size=1",
    ]
    config = resolved_config(ROOT / "configs/sign/demo.yaml", overrides) | EVERY_STEP
    ours = run_keel(config, tmp_path, precision)
    batch = load_file(tmp_path / "dump/batch_1_0.safetensors")
    assert len(set(batch["lengths"].tolist())) > 1

    model = TwoStream(1, 5, 16, 24, 0).to(torch.float64 if precision == "fp64" else torch.float32)
    names = {name: "recognition_network." + slrt_name(name) for name in model.state_dict()}
    assert set(names.values()) == ours.start.keys()
    model.load_state_dict({name: ours.start[own] for name, own in names.items()})
    for name, tensor in model.visual_backbone_twostream.rgb_stream.backbone.state_dict().items():
        assert torch.equal(tensor, kinetics[name].to(tensor)), name

    losses = model(batch)
    for name, loss in losses.items():
        tolerance = 1e-6 if precision == "fp64" else 1e-3
        assert ours.train[0][name] == pytest.approx(loss.item(), rel=tolerance), name
    if precision == "fp64":
        sum(losses.values()).backward()
        trained = [item for item in model.named_parameters() if item[1].requires_grad]
        assert_same_tensors(ours.gradients, {names[name]: value.grad for name, value in trained})
        statistics = {names[name]: value for name, value in model.named_buffers()}
        assert_same_tensors({name: ours.weights[name] for name in statistics}, statistics)


def test_the_full_two_stream_model_has_upstreams_parameters():
    assert sum(p.numel() for p in TwoStream(79, 1235).parameters()) == 105_264_709
