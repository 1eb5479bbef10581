"""MMDetection3D 1.0.0rc6's configs, info files and weights, against that toolbox."""

import copy
import importlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

# Compiling the converter and the metric would take longer than running them.
os.environ["NUMBA_DISABLE_JIT"] = "1"
sys.path.append(str(Path(__file__).parents[2] / "bench"))

import mmcv
import mmdet3d.utils
import numpy as np
import pytest
import torch
import yaml
from mmcv.parallel import collate
from mmdet3d.core import LiDARInstance3DBoxes, points_cam2img
from mmdet3d.datasets import build_dataset
from mmdet3d.models import apply_3d_transformation, build_model
from old_runs import (
    BUILD,
    configs_of,
    keel,
    samples_of,
    train_kill_and_resume,
    translate,
    write_config,
)
from pipelines import KeelRandom, step

import kitti

with mock.patch.object(mmdet3d.utils, "register_all_modules", create=True):
    import lidar_peer

UPSTREAM = configs_of("mmdet3d")
MVXNET = UPSTREAM / "mvxnet/dv_mvx-fpn_second_secfpn_adamw_2x8_80e_kitti-3d-3class.py"
SECOND = UPSTREAM / "dynamic_voxelization/dv_second_secfpn_2x8_cosine_80e_kitti-3d-3class.py"
RANGE = [0, -8, -3, 16, 8, 1]
PREFIX = "Kitti metric/pred_instances_3d/"


def convert(root, count, **scene):
    """Generated frames, and what rc6's converter makes of them."""
    kitti.generate(root, count, **scene)
    for path in (root / "training/calib").iterdir():
        camera, rectify, to_camera = path.read_text().splitlines()
        cameras = [camera.replace("P2", f"P{number}") for number in range(4)]
        path.write_text("\n".join([*cameras, rectify, to_camera, to_camera]))
    (root / "testing").symlink_to("training")
    (root / "ImageSets").mkdir()
    for split in ("train", "val", "test"):
        (root / f"ImageSets/{split}.txt").write_text((root / "all.txt").read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(UPSTREAM.parent / "tools")
        patch.setitem(sys.modules, "data_converter.nuscenes_converter", mock.Mock())
        converter = importlib.import_module("data_converter.kitti_converter")
    converter.create_kitti_info_file(root)
    return converter


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old") / "data/kitti"
    convert(folder, 4, reach=18, beams=12).create_reduced_point_cloud(folder, "kitti")
    return folder


def read(path, root):
    """Upstream's config, on the generated frames and without the steps for single objects."""
    config = mmcv.Config.fromfile(path)._cfg_dict.to_dict()
    data = config["data"]
    data["train"] = data["train"]["dataset"]
    for phase in ("train", "val", "test"):
        own = data[phase]
        own |= {"data_root": str(root), "ann_file": str(root / Path(own["ann_file"]).name)}
        left_out = ("ObjectSample", "ObjectNoise")
        own["pipeline"] = [each for each in own["pipeline"] if each["type"] not in left_out]
    kept = ("model", "data", "optimizer", "lr_config", "runner", "evaluation")
    return {key: config[key] for key in kept}


def sizes(path):
    """The overrides for a smaller range and narrower layers."""
    own = "pts_" if path == MVXNET else ""
    grid = {"point_cloud_range": RANGE, "voxel_size": [0.1, 0.1, 0.1]}
    anchors = [[0, -8.0, z, 16, 8, z] for z in (-1.6, -1.6, -1.78)]
    parts = {
        own + "voxel_layer": grid,
        own + "voxel_encoder": grid,
        own + "middle_encoder": {"sparse_shape": [41, 160, 160], "output_channels": 8},
        own + "backbone": {"in_channels": 16, "out_channels": [8, 16], "layer_nums": [1, 1]},
        own + "neck": {"in_channels": [8, 16], "out_channels": [8, 8]},
        own + "bbox_head": {"in_channels": 16, "feat_channels": 16},
        own + "bbox_head.anchor_generator": {"ranges": anchors},
    }
    if own:
        narrow = {"img_channels": 8, "pts_channels": 8, "mid_channels": 8, "out_channels": 8}
        parts["img_backbone"] = {"base_channels": 2}
        parts["img_neck"] = {"in_channels": [8, 16, 32, 64], "out_channels": 8}
        parts["pts_voxel_encoder"] = grid | {"feat_channels": [8, 8]}
        parts["pts_voxel_encoder.fusion_layer"] = narrow
        parts["pts_middle_encoder"]["in_channels"] = 8
    return {f"model.{name}.{key}": part[key] for name, part in parts.items() for key in part}


def upstream_sample(dataset, index, monkeypatch):
    """With the draws that Keel makes after SeedByName."""
    random = KeelRandom(index)
    random.replace_numpys(monkeypatch)
    monkeypatch.setattr(np.random, "normal", lambda scale, size: random.normal(0, scale, (size,)))
    monkeypatch.setattr(torch, "randperm", lambda n, device: torch.tensor(random.permutation(n)))
    if not dataset.modality["use_camera"]:
        # Without an image, Keel's RandomFlip3D also draws for a vertical flip that cannot happen.
        monkeypatch.setattr(
            np.random, "choice", lambda *a, **k: (random.choice(*a, **k), random.bits())[0]
        )
    sample = dataset[index]
    return {key: views[0] for key, views in sample.items()} if dataset.test_mode else sample


def assert_same_samples(config, phase, folder, monkeypatch):
    samples, preprocessor = samples_of(write_config(folder, config), folder, phase)
    dataset = build_dataset(copy.deepcopy(config["data"][phase]))
    assert len(samples) == len(dataset)
    for index in range(len(dataset)):
        sample = upstream_sample(dataset, index, monkeypatch)
        theirs = {key: value.data for key, value in sample.items()}
        ours, meta = samples[f"{index:06}.bin"], theirs["img_metas"]
        assert ours["points"] == pytest.approx(theirs["points"].numpy(), abs=1e-5)
        if phase == "train":
            boxes = theirs["gt_bboxes_3d"].tensor.numpy()
            assert ours["gt_bboxes_3d"] == pytest.approx(boxes, abs=1e-5)
            assert ours["gt_labels_3d"].tolist() == theirs["gt_labels_3d"].tolist()
        assert ("img" in ours) == ("img" in theirs)
        if "img" not in theirs:
            continue

        assert not preprocessor["bgr_to_rgb"]
        image = (ours["img"] - preprocessor["mean"]) / preprocessor["std"]
        image = mmcv.impad_to_multiple(image, preprocessor["pad_size_divisor"])
        # OpenCV resizes bytes in fixed point, so it may be one grey level off.
        np.testing.assert_allclose(image, theirs["img"].permute(1, 2, 0), atol=1.001)
        undone = apply_3d_transformation(theirs["points"][:, :3], "LIDAR", meta, reverse=True)
        pixels = points_cam2img(undone.double(), torch.tensor(meta["lidar2img"]).double()).numpy()
        pixels *= meta["scale_factor"][:2]
        if meta["flip"]:
            pixels[:, 0] = meta["img_shape"][1] - pixels[:, 0]
        own = torch.tensor(ours["points"][:, :3]).double()
        own = points_cam2img(own, torch.tensor(ours["lidar2img"])).numpy()
        assert own == pytest.approx(pixels, abs=5e-3)
    return samples


@pytest.mark.parametrize("phase", ["train", "val"])
@pytest.mark.parametrize("path", [MVXNET, SECOND], ids=["mvxnet", "second"])
def test_pipelines_give_its_points_boxes_and_pixels(path, phase, root, tmp_path, monkeypatch):
    assert_same_samples(read(path, root), phase, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "own",
    [
        step("RandomFlip3D", flip_ratio_bev_horizontal=1.0, flip_ratio_bev_vertical=1.0),
        step("RandomFlip3D", flip_ratio_bev_vertical=1.0, sync_2d=False),
        step("ObjectNameFilter", classes=["Car", "Cyclist"]),
    ],
    ids=["synchronised", "independent", "names"],
)
def test_steps_that_mean_something_else_today(own, root, tmp_path, monkeypatch):
    config = read(SECOND, root)
    config["data"]["train"]["filter_empty_gt"] = False
    config["data"]["train"]["pipeline"][2:-2] = [own]
    assert_same_samples(config, "train", tmp_path, monkeypatch)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_info_files_give_its_boxes(protocol, root, tmp_path, monkeypatch):
    """The file lies outside data_root, and has an empty frame and each kind of list of names."""
    infos = mmcv.load(root / "kitti_infos_train.pkl")
    infos[0]["annos"] = {key: column[:0] for key, column in infos[0]["annos"].items()}
    infos[0]["annos"]["name"] = np.array([])
    infos[1]["annos"]["name"] = infos[1]["annos"]["name"].astype(object)
    (tmp_path / "own.pkl").write_bytes(pickle.dumps(infos, protocol))
    monkeypatch.chdir(tmp_path)
    config = read(SECOND, root)
    config["data"]["train"] |= {"ann_file": "own.pkl", "filter_empty_gt": False}
    del config["data"]["train"]["pipeline"][2:-2]
    samples = assert_same_samples(config, "train", tmp_path, monkeypatch)
    assert {label for own in samples.values() for label in own["gt_labels_3d"]} == {-1, 0, 1, 2}


def stand_in_for_the_gpu(monkeypatch):
    def voxelize(layer, points):
        low = points.new_tensor(layer.point_cloud_range[:3])
        return ((points[:, :3] - low) / points.new_tensor(layer.voxel_size)).floor().int().flip(1)

    # MMCV's kernel takes a label that is no class for background. The CPU's form refuses it.
    focal = importlib.import_module("mmdet.models.losses.focal_loss").FocalLoss
    forward = focal.forward

    def focal_loss(loss, logits, labels, *rest, **options):
        labels = labels.masked_fill(labels < 0, logits.size(1))
        return forward(loss, logits, labels, *rest, **options)

    monkeypatch.setattr(mmcv.ops.Voxelization, "forward", voxelize)
    monkeypatch.setattr(focal, "forward", focal_loss)
    spread = staticmethod(lidar_peer.spread)
    monkeypatch.setattr("mmdet3d.models.DynamicVFE.map_voxel_center_to_point", spread)


@pytest.mark.parametrize(
    ("path", "spconv2"), [(MVXNET, False), (SECOND, True)], ids=["mvxnet", "second"]
)
def test_its_weights_give_its_losses(path, spconv2, root, tmp_path, monkeypatch):
    stand_in_for_the_gpu(monkeypatch)
    config = mmcv.Config(read(path, root))
    config.merge_from_dict(sizes(path) | {"data.samples_per_gpu": 4})
    for each in config.data.train.pipeline:
        each.update({"point_cloud_range": RANGE} if "point_cloud_range" in each else {})
        each.update({"img_scale": (kitti.WIDTH, kitti.HEIGHT)} if "img_scale" in each else {})
    settings = copy.deepcopy(config._cfg_dict.to_dict())

    torch.manual_seed(0)
    model = build_model(config.model).train()
    weights = {
        name: tensor.movedim(4, 0) if spconv2 and tensor.dim() == 5 else tensor
        for name, tensor in model.state_dict().items()
    }
    torch.save({"state_dict": weights}, tmp_path / "old.pth")
    dataset = build_dataset(config.data.train)
    batch = collate([upstream_sample(dataset, index, monkeypatch) for index in range(4)], 4)
    batch = {key: value.data[0] for key, value in batch.items()}
    assert -1 in torch.cat(batch["gt_labels_3d"])
    with torch.no_grad():
        losses = model.forward_train(**batch)

    settings["data"]["train"]["pipeline"].insert(0, step("SeedByName"))
    settings |= {"load_from": str(tmp_path / "old.pth"), "log_config": {"interval": 1}}
    arguments = ["--config", write_config(tmp_path, settings), "--work-dir", tmp_path / "run"]
    overrides = ["runner.max_epochs=1", "runtime={threads: 1, precision: fp32}"]
    done = keel(*arguments, overrides=overrides)
    assert done.returncode == 0, done.stdout + done.stderr
    lines = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    ours = next(line for line in lines if line["phase"] == "train")
    for name, (value,) in losses.items():
        assert ours[name] == pytest.approx(value.item(), rel=1e-4), name


def test_scores_and_their_names(tmp_path, monkeypatch):
    root = tmp_path / "kitti"
    convert(root, 16, beams=1, objects=10)
    overlaps = mock.Mock(rotate_iou_gpu_eval=lidar_peer.rotated_overlaps)
    monkeypatch.setitem(sys.modules, "mmdet3d.core.evaluation.kitti_utils.rotate_iou", overlaps)
    config = read(MVXNET, root)
    dataset = build_dataset(copy.deepcopy(config["data"]["test"]))
    torch.manual_seed(0)
    results = []
    for index in range(len(dataset)):
        truth = dataset.get_ann_info(index)
        boxes = truth["gt_bboxes_3d"].tensor
        found = {
            "boxes_3d": LiDARInstance3DBoxes(boxes + 0.07 * torch.randn_like(boxes)),
            "scores_3d": torch.rand(len(boxes)),
            "labels_3d": torch.tensor(truth["gt_labels_3d"]) % 3,
        }
        results.append({"pts_bbox": found})
    theirs = dataset.evaluate(results)
    dataset.format_results(results, submission_prefix=f"{tmp_path}/")

    path = write_config(tmp_path, config)
    found = ["--predictions", tmp_path / "pts_bbox", "--work-dir", tmp_path / "run"]
    done = keel("score", "--config", path, *found)
    assert done.returncode == 0, done.stderr
    ours = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert theirs["pts_bbox/KITTI/Car_3D_AP40_hard_strict"] > 0
    for name, value in theirs.items():
        own = ours[name.replace("pts_bbox/", PREFIX)]
        # Upstream gives 0 where no object qualifies, and counts it in its means.
        if not ("Overall" in name and name.endswith("easy")):
            assert (own or 0) == pytest.approx(value, abs=1e-3), name

    chosen = "pts_bbox/KITTI/Overall_3D_AP40_moderate"
    for written, meant in {chosen: chosen, "auto": next(iter(theirs))}.items():
        hook = translate(path, [f"evaluation.save_best={written}"])["default_hooks"]["checkpoint"]
        assert hook["save_best"] == meant.replace("pts_bbox/", PREFIX)


def test_mvxnet_trains_validates_and_resumes(root, tmp_path):
    (tmp_path / "data").symlink_to(root.parent)
    smaller = sizes(MVXNET) | {
        "data.train.dataset.pipeline.3.img_scale": [[320, 96], [640, 192]],
        "data.val.pipeline.2.img_scale": [320, 96],
        "runner.max_epochs": 2,
        "load_from": None,
        "runtime.threads": 1,
    }
    overrides = [f"{key}={json.dumps(value)}" for key, value in smaller.items()]
    scores = train_kill_and_resume(MVXNET, overrides, tmp_path, kill_at=6)
    assert PREFIX + "KITTI/Car_3D_AP40_moderate_strict" in scores


def test_every_config_is_translated_as_its_own():
    paths = sorted(path for path in UPSTREAM.rglob("*.py") if "_base_" not in path.parts)
    done = subprocess.run([BUILD / "print_configs", *paths], capture_output=True, check=True)
    for path, line in zip(paths, done.stdout.splitlines(), strict=True):
        result = json.loads(line)
        assert result.get("reads_back"), result
        config = yaml.load(result["yaml"], yaml.CSafeLoader)
        # Those for nuImages are 2D detectors, in which nothing is MMDetection3D's.
        assert config["default_scope"] == ("mmdet" if "nuimages" in path.parts else "mmdet3d"), path


def test_what_keel_lacks_is_listed(tmp_path):
    done = keel(
        "--config", UPSTREAM / "votenet/votenet_8x8_scannet-3d-18class.py", "--work-dir", tmp_path
    )
    assert done.returncode == 2
    assert "VoteHead" in done.stderr and "ScanNetDataset" in done.stderr
