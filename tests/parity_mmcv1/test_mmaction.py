"""MMAction2 0.24: its pipelines, its ir-CSN, and its own configs."""

import copy
import json
import random as python_random
import subprocess

import cv2
import numpy as np
import pytest
import torch
from mmaction.datasets import build_dataset
from mmaction.datasets.pipelines import RandomCrop, RandomResizedCrop
from mmaction.models import build_model
from mmcv import Config
from mmcv.runner import save_checkpoint
from old_runs import BUILD, configs_of, keel, samples_of, train_kill_and_resume, write_config
from pipelines import KeelRandom, step
from safetensors.torch import load_file

CONFIGS = configs_of("mmaction")
IRCSN = (
    CONFIGS / "recognition/csn/ircsn_ig65m_pretrained_bnfrozen_r152_32x2x1_58e_kinetics400_rgb.py"
)
LENGTHS = (3, 9, 15, 16, 17, 30, 64, 131)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Generated videos of several lengths, as files and as frames, with lists of both kinds."""
    folder = tmp_path_factory.mktemp("videos")
    random = np.random.default_rng(0)
    for number, length in enumerate(LENGTHS):
        scene = cv2.resize(random.integers(0, 256, (12, 30, 3), dtype=np.uint8), (240, 48))
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(folder / f"{number}.mp4"), codec, 25, (64, 48))
        (folder / str(number)).mkdir()
        for frame in range(length):
            pixels = scene[:, frame : frame + 64].copy()
            writer.write(pixels)
            cv2.imwrite(str(folder / f"{number}/img_{frame + 1:05}.jpg"), pixels)
        writer.release()
    clips = list(enumerate(LENGTHS))
    (folder / "files.txt").write_text("".join(f"{n}.mp4 {n % 6}\n" for n, _ in clips))
    (folder / "frames.txt").write_text("".join(f"{n} {length} {n % 6}\n" for n, length in clips))
    entries = [
        {"frame_dir": str(n), "offset": 1, "total_frames": length - 1, "label": [n % 6]}
        for n, length in clips
    ]
    (folder / "frames.json").write_text(json.dumps(entries))
    return folder


def draw_as_keel(seed, monkeypatch):
    """Hands upstream Keel's random numbers, each for the purpose that Keel draws it for."""
    random = KeelRandom(seed)
    get_crop_bbox = RandomResizedCrop.get_crop_bbox

    def randint(low, high=None, size=None):
        if size is None:
            return random.randint(low, high)
        return np.array([random.randint(low, high) for _ in range(size)])

    # Upstream draws all ten attempts at once, and x before y.
    def crop_by_single_attempts(shape, areas, aspects):
        for _ in range(10):
            shares, places = [random.uniform(), random.uniform()], []

            def uniform(low, high, size, shares=shares):
                return np.full(size, low + (high - low) * shares.pop())

            def place(_, high, places=places):
                places.extend([] if places else [random.bits(), random.bits()])
                places.insert(0, places.pop())
                return places[0] % (int(high) + 1)

            monkeypatch.setattr(np.random, "uniform", uniform)
            monkeypatch.setattr(python_random, "randint", place)
            box = get_crop_bbox(shape, areas, aspects, max_attempts=1)
            if places:
                break
        return box

    monkeypatch.setattr(np.random, "rand", random.rand)
    monkeypatch.setattr(np.random, "randint", randint)
    monkeypatch.setattr(RandomResizedCrop, "get_crop_bbox", staticmethod(crop_by_single_attempts))


@pytest.fixture
def crops_reach_the_edge(monkeypatch):
    """Keel's RandomCrop may also take the last offset, which upstream's never draws."""
    crop = RandomCrop.__call__

    def call(self, results):
        draw = np.random.randint
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(np.random, "randint", lambda low, high: draw(low, high + 1))
            return crop(self, results)

    monkeypatch.setattr(RandomCrop, "__call__", call)


def assert_same_pixels(dataset, folder, tolerance):
    data = {"videos_per_gpu": 1, "train": dataset}
    config = write_config(folder, {"model": step("Recognizer3D"), "data": data})
    samples, preprocessor = samples_of(config, folder)
    upstream = build_dataset(copy.deepcopy(dataset))
    assert len(samples) == len(upstream) == len(LENGTHS)
    for name, sample in samples.items():
        number = int(name.removesuffix(".mp4"))
        with pytest.MonkeyPatch.context() as monkeypatch:
            draw_as_keel(number, monkeypatch)
            theirs = np.moveaxis(np.asarray(upstream[number]["imgs"]), 1, -1)
        ours = sample["imgs"][..., :: -1 if preprocessor["to_rgb"] else 1]
        theirs = theirs * preprocessor["std"] + preprocessor["mean"]
        assert np.abs(ours - np.concatenate(theirs)).max() <= tolerance + 1e-3, name


@pytest.mark.parametrize("phase", ["train", "val", "test"])
def test_the_pipelines_of_ircsn_give_upstreams_pixels(phase, videos, tmp_path):
    dataset = Config.fromfile(IRCSN).data[phase].to_dict()
    dataset.update(ann_file=str(videos / "frames.txt"), data_prefix=str(videos))
    for each in dataset["pipeline"]:
        for key, small in {"scale": (-1, 40), "crop_size": 40}.items():
            if key in each:
                each[key] = small if each.get("keep_ratio", True) else (32, 32)
    # Each Resize may round a level otherwise than OpenCV does.
    assert_same_pixels(dataset, tmp_path, tolerance=2 if phase == "train" else 1)


@pytest.mark.parametrize(
    ("listing", "sampling", "crop"),
    [
        ("files.txt", {"num_clips": 3, "start_index": 5}, step("RandomCrop", size=46)),
        ("files.txt", {"num_clips": 7, "test_mode": True}, step("ThreeCrop", crop_size=48)),
        ("frames.json", {"clip_len": 1, "num_clips": 8}, step("Flip", direction="vertical")),
        ("frames.json", {"clip_len": 1, "num_clips": 4, "test_mode": True}, step("Flip")),
        (
            "frames.txt",
            {"temporal_jitter": True, "out_of_bound_opt": "repeat_last"},
            step("CenterCrop", crop_size=(41, 30)),
        ),
    ],
)
@pytest.mark.usefixtures("crops_reach_the_edge")
def test_other_pipelines_give_upstreams_pixels(listing, sampling, crop, videos, tmp_path):
    has_files = listing == "files.txt"
    pipeline = [
        *([step("DecordInit")] if has_files else []),
        step("SampleFrames", clip_len=8, frame_interval=2) | sampling,
        step("DecordDecode" if has_files else "RawFrameDecode"),
        crop,
        step("Normalize", mean=[100, 110, 120], std=[50, 60, 70], to_bgr=True),
        step("FormatShape", input_format="NCTHW"),
    ]
    dataset = step("VideoDataset" if has_files else "RawframeDataset", pipeline=pipeline)
    dataset.update(ann_file=str(videos / listing), data_prefix=str(videos))
    assert_same_pixels(dataset, tmp_path, tolerance=0)


def small_ircsn(videos, folder):
    """Paths and sizes for upstream's config, with a `pretrained` file that upstream has saved."""
    settings = {
        "model.backbone.base_channels": 2,
        "model.backbone.stage_blocks": (1, 2, 1, 1),
        "model.cls_head.in_channels": 64,
        "model.cls_head.num_classes": 6,
        "data.train.pipeline.4.scale": (32, 32),
        "data.val.pipeline.3.crop_size": 32,
        "data.test.pipeline.3.crop_size": 48,
    }
    for phase in ("train", "val", "test"):
        settings[f"data.{phase}.ann_file"] = str(videos / "frames.txt")
        settings[f"data.{phase}.data_prefix"] = str(videos)
        settings[f"data.{phase}.pipeline.0.clip_len"] = 8
        settings[f"data.{phase}.pipeline.2.scale"] = (-1, 48)
    torch.manual_seed(0)
    backbone = build_model(
        upstream_config(settings | {"model.backbone.pretrained": None}).model
    ).backbone
    for name, tensor in backbone.state_dict().items():
        if ".bn." in name and tensor.dim() == 1:
            tensor.add_(torch.rand_like(tensor) * 0.2)
    save_checkpoint(backbone, str(folder / "ig65m.pth"))
    return settings | {"model.backbone.pretrained": str(folder / "ig65m.pth")}


def upstream_config(settings):
    config = Config.fromfile(IRCSN)
    config.merge_from_dict(settings)
    return config


def as_overrides(settings):
    return [f"{key}={value}" for key, value in settings.items()] + ["runtime.threads=1"]


@pytest.mark.parametrize("averaging", ["prob", "score"])
def test_ircsn_gives_upstreams_loss_and_scores(averaging, videos, tmp_path):
    settings = small_ircsn(videos, tmp_path) | {
        "model.cls_head.dropout_ratio": 0.0,
        "model.cls_head.init_std": 0.3,
        "model.cls_head.label_smooth_eps": 0.2,
        "model.test_cfg.average_clips": averaging,
        "data.test.pipeline.0.num_clips": 4,
        "optimizer.lr": 0.0,
        "total_epochs": 1,
    }
    # These statistics are exact in float32, in which upstream normalises.
    normalize = {"mean": [96, 128, 112], "std": [64, 32, 128], "to_bgr": averaging == "score"}
    for place in ("train.pipeline.6", "val.pipeline.4", "test.pipeline.4"):
        settings |= {f"data.{place}.{key}": value for key, value in normalize.items()}
    config = upstream_config(settings)
    model = build_model(config.model).double()
    save_checkpoint(model, str(tmp_path / "epoch_0.pth"))
    overrides = [*as_overrides(settings), "runtime.precision=fp64", "log_config.interval=1"]

    start = ["load_from=epoch_0.pth", "custom_hooks=[{type: Dump, folder: dump}]"]
    done = keel("--config", IRCSN, "--work-dir", "run", overrides=overrides + start, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    batch = load_file(tmp_path / "dump/batch_1_0.safetensors")
    pixels = batch["imgs"].flip(-1) if normalize["to_bgr"] else batch["imgs"]
    inputs = (pixels.double() - torch.tensor(normalize["mean"])) / torch.tensor(normalize["std"])
    model.train()
    loss = model(inputs.movedim(-1, 2), batch["gt_label"])["loss_cls"]
    loss.backward()
    first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert first["loss_cls"] == pytest.approx(loss.item(), rel=1e-9)
    gradients = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    torch.testing.assert_close(
        load_file(tmp_path / "dump/gradients_1.safetensors"), gradients, check_stride=False
    )

    model.eval()
    dataset = build_dataset(config.data.test, {"test_mode": True})
    with torch.no_grad():
        scores = [model(sample["imgs"][None].double(), return_loss=False)[0] for sample in dataset]
    folders = [videos / str(number) for number in range(len(LENGTHS))]
    done = keel("predict", "--checkpoint", "run", "--no-pictures", *folders, cwd=tmp_path)
    for line, theirs in zip(done.stdout.splitlines(), scores, strict=True):
        for entry in json.loads(line)["top"]:
            assert entry["score"] == pytest.approx(theirs[entry["label"]], abs=1e-5)

    arguments = ["test", "--config", IRCSN, "--checkpoint", "epoch_0.pth", "--work-dir", "test"]
    done = keel(*arguments, overrides=overrides, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    ours = json.loads((tmp_path / "test/metrics.jsonl").read_text())
    theirs = dataset.evaluate(scores, config.evaluation.metrics)
    assert [ours[f"acc/{name}"] for name in ("top1", "top5", "mean1")] == pytest.approx(
        list(theirs.values())
    )


def test_ircsn_trains_is_killed_and_resumes(videos, tmp_path):
    settings = small_ircsn(videos, tmp_path) | {"total_epochs": 6}
    scores = train_kill_and_resume(IRCSN, as_overrides(settings), tmp_path, kill_at=7)
    assert {"acc/top1", "acc/top5", "acc/mean1"} <= scores.keys()
    assert (tmp_path / "killed/checkpoints/best").exists()
    trained = load_file(tmp_path / "killed/checkpoints/last/model.safetensors")
    for name, tensor in torch.load(tmp_path / "ig65m.pth")["state_dict"].items():
        assert torch.equal(trained["backbone." + name], tensor) == (".bn." in name), name


def test_every_config_is_translated_as_this_toolboxs():
    files = [file for file in sorted(CONFIGS.rglob("*.py")) if "_base_" not in file.parts]
    files = [file for file in files if "data" in Config.fromfile(file)]
    assert len(files) == 226  # The 227th only sets up proposals for BSN, and has no data.
    output = subprocess.check_output([BUILD / "print_configs", *files], text=True)
    for file, line in zip(files, output.splitlines(), strict=True):
        assert "default_scope: mmaction\n" in json.loads(line).get("yaml", ""), (file, line[:300])
