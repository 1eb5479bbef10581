"""MVX-Net against MMDetection3D, whose operators for the GPU bench/lidar_peer.py stands in for."""

import copy
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import init_default_scope
from safetensors.torch import load_file

import kitti
import lidar_peer  # noqa: F401 (it lets MMDetection3D be imported)
from peer import BUILD, ROOT, build_runner, read_metrics, resolved_config, with_tuples

# isort: split
import mmdet3d
from draws import widen_lidar
from mmdet3d.datasets.transforms.dbsampler import BatchSampler
from mmdet3d.evaluation import kitti_eval
from mmdet3d.models.layers.fusion_layers import apply_3d_transformation
from mmdet3d.registry import DATASETS
from mmdet3d.structures import LiDARInstance3DBoxes, points_cam2img
from pipelines import KeelRandom, load_samples, step
from runs import (
    EVERY_STEP,
    assert_same_distributions,
    assert_same_first_losses,
    assert_same_training,
    run_keel,
    run_mmengine,
)

UPSTREAM = Path(mmdet3d.__file__).parent / ".mim/configs"
MVXNET = UPSTREAM / "mvxnet/mvxnet_fpn_dv_second_secfpn_8xb2-80e_kitti-3d-3class.py"
SECOND = UPSTREAM / "dynamic_voxelization/second_dv_secfpn_8xb2-cosine-80e_kitti-3d-3class.py"
CLASSES = ["Pedestrian", "Cyclist", "Car"]
RANGE = [0, -8, -3, 16, 8, 1]
PREFIX = "Kitti metric/pred_instances_3d/"
LOAD = [step("LoadPointsFromFile", coord_type="LIDAR", load_dim=4, use_dim=4)]
LOAD += [step("LoadImageFromFile"), step("LoadAnnotations3D")]
FILTERS = [step(f"{what}RangeFilter", point_cloud_range=RANGE) for what in ("Points", "Object")]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = tmp_path_factory.mktemp("kitti")
    kitti.generate(root, 4, reach=18, beams=12)
    kitti.write_objects(root, reach=18)
    return root


def dataset(root, pipeline, **options):
    return {
        "type": "KittiDataset",
        "data_root": str(root),
        "ann_file": "all.pkl",
        "data_prefix": {"pts": "training/velodyne", "img": "training/image_2"},
        "modality": {"use_lidar": True, "use_camera": True},
        "metainfo": {"classes": CLASSES},
        "pipeline": pipeline,
    } | options


def small(path):
    """Upstream's model, on a smaller range and with narrower layers."""
    model = resolved_config(path)["model"]
    own = "pts_" if path == MVXNET else ""
    grid = {"point_cloud_range": RANGE, "voxel_size": [0.1, 0.1, 0.1]}
    model["data_preprocessor"]["voxel_layer"] |= grid
    model[own + "voxel_encoder"] |= grid
    model[own + "middle_encoder"] |= {"sparse_shape": [41, 160, 160], "output_channels": 8}
    model[own + "backbone"] |= {"in_channels": 16, "out_channels": [8, 16], "layer_nums": [1, 1]}
    model[own + "neck"] |= {"in_channels": [8, 16], "out_channels": [8, 8]}
    head = model[own + "bbox_head"]
    head |= {"in_channels": 16, "feat_channels": 16}
    head["anchor_generator"]["ranges"] = [[0, -8.0, z, 16, 8, z] for z in (-1.6, -1.6, -1.78)]
    (model["test_cfg"]["pts"] if own else model["test_cfg"])["score_thr"] = 0.001
    if own:
        model["img_backbone"] |= {"depth": 18, "base_channels": 4, "style": "pytorch"}
        model["img_backbone"] |= {"zero_init_residual": False, "frozen_stages": -1}
        model["img_neck"] |= {"in_channels": [4, 8, 16, 32], "out_channels": 8}
        model["pts_voxel_encoder"]["feat_channels"] = [8, 8]
        narrow = {"img_channels": 8, "pts_channels": 8, "mid_channels": 8, "out_channels": 8}
        model["pts_voxel_encoder"]["fusion_layer"] |= narrow
        model["pts_middle_encoder"]["in_channels"] = 8
    return model


def with_other_options():
    model = small(MVXNET)
    model["pts_voxel_encoder"] |= {"mode": "avg", "with_distance": True, "feat_channels": [4, 4, 8]}
    fusion = model["pts_voxel_encoder"]["fusion_layer"]
    fusion |= {"align_corners": True, "padding_mode": "border", "fuse_out": True}
    fusion |= {"activate_out": False, "img_levels": [3, 1, 0, 2]}
    head = model["pts_bbox_head"]
    head |= {"assign_per_class": False, "diff_rad_by_sin": False}
    head |= {"dir_offset": 0.7854, "dir_limit_offset": 0.5}
    teaching = model["train_cfg"]["pts"]
    teaching |= {"assigner": teaching["assigner"][0], "pos_weight": 2}
    teaching["code_weight"] = [1, 1, 2, 0.5, 0.5, 1, 3]
    model["test_cfg"]["pts"] |= {"nms_thr": 0.3, "nms_pre": 40, "max_num": 20}
    return model


def with_nearest_pixels():
    model = small(MVXNET)
    model["pts_voxel_encoder"]["fusion_layer"] |= {"aligned": False, "lateral_conv": False}
    return model


MODELS = {
    "mvxnet": lambda: small(MVXNET),
    "lidar": lambda: small(SECOND),
    "options": with_other_options,
    "nearest": with_nearest_pixels,
}


def training(model, root, folder):
    """Four steps, with each sample written out as the model gets it."""
    resize = step("Resize", scale=[320, 96], keep_ratio=True)
    turn = step("GlobalRotScaleTrans", rot_range=[0.2, 0.2], scale_ratio_range=[1.03, 1.03])
    flip = step("RandomFlip3D", flip_ratio_bev_horizontal=1.0)
    pack = step("Pack3DDetInputs", keys=["points", "img", "gt_bboxes_3d", "gt_labels_3d"])

    def loader(use, pipeline, **options):
        dump = step("DumpSample", folder=str(folder / use))
        return {
            "batch_size": 2,
            "num_workers": 0,
            "sampler": {"type": "DefaultSampler", "shuffle": False},
            "dataset": dataset(root, [*pipeline, pack, dump], **options),
        }

    metric = {"type": "KittiMetric", "ann_file": str(root / "all.pkl")}
    return EVERY_STEP | {
        "default_scope": "mmdet3d",
        "model": model,
        "train_dataloader": loader("train", [*LOAD, resize, turn, flip, *FILTERS]),
        "val_dataloader": loader("val", [*LOAD[:2], resize, FILTERS[0]], test_mode=True),
        "val_evaluator": metric | {"submission_prefix": str(folder / "results")},
        "val_cfg": {},
        "optim_wrapper": {"optimizer": {"type": "SGD", "lr": 0.003, "momentum": 0.9}},
        "train_cfg": {"by_epoch": True, "max_epochs": 2, "val_interval": 2},
    }


def run_upstream(config, folder, start, dtype, monkeypatch):
    """On Keel's samples, since two pipelines round their last bits differently."""

    def replace(samples):
        def transform(packed):
            data = packed["data_samples"]
            own = load_file(samples / (Path(data.lidar_path).name + ".safetensors"))
            packed["inputs"] = {"points": own["points"], "img": own["img"].permute(2, 0, 1)}
            if "gt_bboxes_3d" in own:
                data.gt_instances_3d.bboxes_3d = LiDARInstance3DBoxes(own["gt_bboxes_3d"])
            plain = {"scale_factor": (1, 1), "flip": False, "transformation_3d_flow": []}
            data.set_metainfo(plain | {"lidar2img": own["lidar2img"].numpy()})
            return packed

        return transform

    def prepare(runner):
        widen_lidar(monkeypatch, runner.model, dtype)
        runner.train_dataloader.dataset.pipeline.transforms.append(replace(folder / "train"))
        runner.val_dataloader.dataset.pipeline.transforms.append(replace(folder / "val"))

    config = copy.deepcopy(config)
    for use in ("train", "val"):
        config[f"{use}_dataloader"]["dataset"]["pipeline"].pop()
    config["val_evaluator"]["submission_prefix"] = str(folder / "upstream")
    return run_mmengine(config, folder, start, dtype, prepare)


def read_results(path):
    rows = [line.split() for line in path.read_text().splitlines()]
    return [row[0] for row in rows], np.array([row[1:] for row in rows], float).reshape(-1, 15)


@pytest.mark.parametrize("name", MODELS)
def test_losses_gradients_and_detections(name, scans, tmp_path, monkeypatch):
    config = training(MODELS[name](), scans, tmp_path)
    ours = run_keel(config, tmp_path)
    theirs = run_upstream(config, tmp_path, ours.start, torch.float64, monkeypatch)
    assert min(ours.series("loss_bbox")) > 0
    assert_same_training(ours, theirs)

    for path in (tmp_path / "upstream/pred_instances_3d").iterdir():
        names, rows = read_results(path)
        own_names, own_rows = read_results(tmp_path / "results/pred_instances_3d" / path.name)
        assert len(own_rows) == len(rows) > 0
        for label, row in zip(names, rows, strict=True):
            distances = np.abs(own_rows - row).max(1)[np.array(own_names) == label]
            assert distances.min() < 5e-3


def test_first_losses_on_the_tuned_path(scans, tmp_path, monkeypatch):
    config = training(small(MVXNET), scans, tmp_path)
    ours = run_keel(config, tmp_path, "fp32")
    theirs = run_upstream(config, tmp_path, ours.start, torch.float32, monkeypatch)
    assert_same_first_losses(ours, theirs)


@pytest.mark.parametrize("listing", ["all.pkl", "all.txt"])
@pytest.mark.parametrize(
    "flips",
    [
        {},
        {"flip_ratio_bev_horizontal": 1.0},
        {"flip_ratio_bev_horizontal": 1.0, "flip_ratio_bev_vertical": 1.0, "sync_2d": False},
    ],
)
def test_points_boxes_and_their_pixels(listing, flips, scans, tmp_path):
    wide = [-16, -8, -3, 16, 8, 1]
    pipeline = [
        *LOAD,
        step("Resize", scale=[640, 192], keep_ratio=True),
        step("GlobalRotScaleTrans", rot_range=[-0.4, -0.4], scale_ratio_range=[0.96, 0.96]),
        step("RandomFlip3D", **flips),
        *(each | {"point_cloud_range": wide} for each in FILTERS),
    ]
    own_dataset = dataset(scans, pipeline, ann_file=listing, crop_to_camera=False)
    samples, _ = load_samples(own_dataset, "mmdet3d", tmp_path)
    init_default_scope("mmdet3d")
    upstream = DATASETS.build(Config(with_tuples(dataset(scans, pipeline, filter_empty_gt=False))))
    assert len(samples) == len(upstream)
    for index in range(len(upstream)):
        theirs = upstream[index]
        ours = samples[Path(theirs["lidar_path"]).name]
        assert ours["points"] == pytest.approx(theirs["points"].numpy(), abs=1e-5)
        assert ours["gt_bboxes_3d"] == pytest.approx(theirs["gt_bboxes_3d"].numpy(), abs=1e-5)
        assert ours["gt_labels_3d"].tolist() == theirs["gt_labels_3d"].tolist()

        undone = apply_3d_transformation(theirs["points"].coord, "LIDAR", theirs, reverse=True)
        pixels = points_cam2img(undone.double(), torch.tensor(theirs["lidar2img"])).numpy()
        pixels *= theirs["scale_factor"]
        if theirs["flip"]:
            pixels[:, 0] = theirs["img_shape"][1] - pixels[:, 0]
        own = torch.tensor(ours["points"][:, :3]).double()
        assert points_cam2img(own, torch.tensor(ours["lidar2img"])).numpy() == pytest.approx(
            pixels, abs=1e-3
        )


@pytest.mark.parametrize(
    ("listing", "on_ground"), [("all.pkl", False), ("all.pkl", True), ("all.txt", True)]
)
def test_pasted_objects(listing, on_ground, scans, tmp_path, monkeypatch):
    sampler = {
        "data_root": str(scans),
        "info_path": str(scans / "objects.pkl"),
        "rate": 1.0,
        "prepare": {"filter_by_difficulty": [-1], "filter_by_min_points": {"Car": 15}},
        "classes": CLASSES,
        "sample_groups": {"Car": 6, "Pedestrian": 5, "Cyclist": 4},
        "points_loader": LOAD[0],
    }
    paste = step("ObjectSample", db_sampler=sampler, use_ground_plane=on_ground)
    own_dataset = dataset(
        scans, [*LOAD, step("SeedByName"), paste], ann_file=listing, crop_to_camera=False
    )
    samples, _ = load_samples(own_dataset, "mmdet3d", tmp_path)
    init_default_scope("mmdet3d")
    upstream = DATASETS.build(Config(dataset(scans, [*LOAD, paste], filter_empty_gt=False)))

    def draw(batches, count):
        places = {}
        while len(places) < min(count, batches._example_num):
            places[random.randint(batches._example_num)] = None
        return list(places)

    monkeypatch.setattr(BatchSampler, "_sample", draw)
    for index in range(len(upstream)):
        random = KeelRandom(index)
        theirs, ours = upstream[index], samples[f"{index:06}.bin"]
        known = theirs["gt_labels_3d"] >= 0
        assert ours["gt_labels_3d"].tolist() == theirs["gt_labels_3d"][known].tolist()
        assert known.sum() > 6
        boxes = theirs["gt_bboxes_3d"].numpy()[known]
        assert ours["gt_bboxes_3d"] == pytest.approx(boxes, abs=1e-3)
        assert ours["points"] == pytest.approx(theirs["points"].numpy(), abs=1e-3)


def annotations(path):
    """A label or result file, as upstream's evaluator takes it."""
    rows = [line.split() for line in path.read_text().splitlines()]
    table = np.array([[*row[1:], 0][:15] for row in rows], float).reshape(-1, 15)
    return {
        "name": np.array([row[0] for row in rows]),
        "truncated": table[:, 0],
        "occluded": table[:, 1],
        "alpha": table[:, 2],
        "bbox": table[:, 3:7],
        "dimensions": table[:, [9, 7, 8]],
        "location": table[:, 10:13],
        "rotation_y": table[:, 13],
        "score": table[:, 14],
    }


@pytest.mark.parametrize("frames", [6, 120])
def test_metric_on_generated_predictions(frames, tmp_path):
    kitti.generate(tmp_path, frames, beams=1, objects=10)
    random = np.random.default_rng(1)
    (tmp_path / "found").mkdir()
    files = sorted((tmp_path / "training/label_2").iterdir())
    spreads = np.array([0, 0, 0.5, 4, 4, 4, 4, 0.1, 0.05, 0.1, 0.15, 0.1, 0.15, 0.1])
    for path in files:
        rows = [line.split() for line in path.read_text().splitlines() if "DontCare" not in line]
        rows += [kitti.place_object(random, 60) for _ in range(6)]
        rows += [["Car", 0, 0, 0, 520, 160, 600, 220, 1.5, 1.6, 4, 0, 1.6, 70, 0]]  # In DontCare.
        lines = []
        for name, *values in (row for row in rows for _ in range(random.integers(3))):
            noisy = np.array(values, float) + random.normal(0, spreads) * random.uniform(0, 1.5)
            label = name if name in CLASSES and random.random() < 0.9 else random.choice(CLASSES)
            lines.append(f"{label} {kitti.numbers([*noisy, round(random.random(), 2)])}\n")
        (tmp_path / "found" / path.name).write_text("".join(lines))

    config = {"test_dataloader": {"dataset": dataset(tmp_path, [], ann_file="all.txt")}}
    config |= {"test_evaluator": {"type": "KittiMetric"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [BUILD / "trainer", "score", "--config", tmp_path / "config.json"]
    subprocess.run(
        [*command, "--predictions", tmp_path / "found", "--work-dir", tmp_path / "keel"], check=True
    )
    ours = read_metrics(tmp_path / "keel", "test")[0]

    found = [annotations(tmp_path / "found" / path.name) for path in files]
    text, theirs = kitti_eval([*map(annotations, files)], found, CLASSES, ["bbox", "bev", "3d"])
    assert len(theirs) == 126
    assert 0 < theirs["KITTI/Car_3D_AP40_hard_strict"] < theirs["KITTI/Car_3D_AP40_hard_loose"]
    for name, value in theirs.items():
        # Upstream gives 0 where no object qualifies, and counts it in its means.
        if frames > 6 or (isinstance(ours[PREFIX + name], float) and "Overall" not in name):
            assert ours[PREFIX + name] == pytest.approx(value, abs=1e-9), name
    if frames > 6:  # It only prints the orientation's scores.
        last = [line for line in text.splitlines() if line.startswith("aos  AP40")][-1]
        own = [ours[f"{PREFIX}KITTI/Overall_AOS_AP40_{d}"] for d in ("easy", "moderate", "hard")]
        assert own == pytest.approx([float(v) for v in last.split(":")[1].split(",")], abs=0.005)


def test_upstream_config_takes_a_step_from_the_same_distributions(tmp_path):
    kitti.generate(tmp_path, 1)
    place = f"{{data_root: {tmp_path}, ann_file: all.pkl, data_prefix: {{pts: training/velodyne}}}}"
    places = [f"train_dataloader.dataset.dataset={place}", f"val_dataloader.dataset={place}"]
    places += [f"val_evaluator.ann_file={tmp_path}/all.pkl", "load_from=null"]
    config = resolved_config(MVXNET, places)
    del config["visualizer"], config["default_hooks"]["visualization"]
    model = build_runner(config, tmp_path).model
    model.init_weights()

    dump = f"custom_hooks=[{{type: Dump, folder: {tmp_path}, gradient_steps: 0}}]"
    short = ["train_cfg.max_epochs=1", "default_hooks.logger.interval=1"]
    command = [BUILD / "test_trainer", "--config", MVXNET, "--work-dir", tmp_path / "keel"]
    subprocess.run([*command, "--cfg-options", *places, dump, *short], check=True)
    assert read_metrics(tmp_path / "keel", "train")[0]["loss"] > 0
    assert PREFIX + "KITTI/Car_3D_AP40_moderate_strict" in read_metrics(tmp_path / "keel", "val")[0]
    assert_same_distributions(load_file(tmp_path / "weights.safetensors"), model.state_dict())


@pytest.mark.parametrize(("name", "path"), [("mvxnet", MVXNET), ("second", SECOND)])
def test_shipped_models_are_upstreams(name, path, scans, tmp_path):
    """Keel's own files leave out what can be inferred, and give the same first step."""
    shipped = ROOT / f"configs/detection3d/{name}_kitti.yaml"
    losses = []
    for number, source in enumerate((shipped, path)):
        folder = tmp_path / str(number)
        folder.mkdir()
        config = training(resolved_config(source)["model"], scans, folder)
        config |= {"train_cfg": {"by_epoch": False, "max_iters": 1}, "val_dataloader": None}
        config |= {"val_evaluator": None, "val_cfg": None}
        losses.append(run_keel(config, folder, "fp32").series("loss"))
    assert losses[0] == losses[1]
