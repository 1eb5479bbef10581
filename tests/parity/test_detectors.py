"""Detectors against MMDetection, from the same weights, batches and samples."""

import importlib
import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from draws import follow_samplers, widen_operators
from PIL import Image
from runs import (
    EVERY_STEP,
    assert_same_first_losses,
    assert_same_tensors,
    assert_same_training,
    run_keel,
    run_mmengine,
)

from peer import ROOT, TRAINER, build_runner, resolved_config

mmdet = importlib.import_module("mmdet")  # After peer, which lets it accept this MMCV.
BATCH = 3
NAMES = ["person", "bicycle", "car"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six generated images of different sizes. One has no box, and two have a crowd."""
    folder = tmp_path_factory.mktemp("boxes")
    random = np.random.default_rng(0)
    images, annotations = [], []
    for number, count in enumerate([3, 0, 6, 1, 4, 5]):
        width, height = (int(side) for side in random.integers(70, 150, 2))
        pixels = random.integers(0, 256, (height, width, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        images.append(dict(id=number, file_name=f"{number}.png", width=width, height=height))
        for i in range(count):
            size = random.uniform(0.1, 0.8, 2)
            box = np.concatenate([random.uniform(0, 1 - size), size]) * ([width, height] * 2)
            corners = box[:2] + box[2:] * [[0, 0.2], [1, 0], [0.6, 0.5], [0.8, 1], [0.1, 0.9]]
            annotations.append(
                dict(
                    id=len(annotations) + 1, image_id=number, category_id=i % 3, iscrowd=int(i == 4)
                )
                | dict(
                    bbox=box.tolist(),
                    area=box[2] * box[3],
                    segmentation=[corners.flatten().tolist()],
                )
            )
    categories = [dict(id=i, name=name) for i, name in enumerate(NAMES)]
    content = dict(images=images, annotations=annotations, categories=categories)
    (folder / "boxes.json").write_text(json.dumps(content))
    return folder


def small_config(model, data, *overrides):
    """Four steps of a narrow detector, and one validation."""
    config = resolved_config(
        ROOT / f"configs/detection/{model}_r18_bccd.yaml",
        [
            f"data_root={data}",
            "train={annotations: boxes.json, images: ''}",
            "val={annotations: boxes.json, images: ''}",
            f"metainfo.classes={json.dumps(NAMES)}",
            "backbone={base_channels: 4, zero_init_residual: false}",
            "backbone_channels=[4, 8, 16, 32]",
            "pyramid_channels=8",
            "train_cfg.max_epochs=2",
            f"model.test_cfg{'' if model == 'retinanet' else '.rcnn'}.score_thr=1e-30",
            *overrides,
        ],
    )
    config = {
        key: config[key]
        for key in config
        if key.endswith(("_cfg", "loader", "evaluator", "model", "scope"))
    }
    for name in ("train_dataloader", "val_dataloader"):
        loader = config[name]
        loader.update(batch_size=BATCH, num_workers=0, batch_sampler=None)
        loader["sampler"]["shuffle"] = False
        loader["dataset"].pop("filter_cfg", None)
        # A resize would differ by a grey level here and there.
        steps = ("LoadImageFromFile", "LoadAnnotations", "PackDetInputs")
        loader["dataset"]["pipeline"] = [{"type": step} for step in steps]
    config["val_dataloader"]["dataset"]["pipeline"].insert(1, dict(type="Resize", scale_factor=1.0))
    optimizer = {"type": "SGD", "lr": 0.002, "momentum": 0.9}
    return config | EVERY_STEP | {"optim_wrapper": {"optimizer": optimizer}}


@pytest.fixture
def same_samples(monkeypatch, tmp_path):
    widen_operators(monkeypatch)
    return partial(follow_samplers, monkeypatch, tmp_path)


def detections(prefix):
    rows = json.loads(Path(f"{prefix}.bbox.json").read_text())
    return np.array(
        [[r["image_id"], r["category_id"], np.log(r["score"]), *r["bbox"]] for r in rows]
    )


def assert_same_detections(ours, theirs):
    assert len(ours) == len(theirs) > 20
    distances = np.abs(ours[:, None] - theirs).max(2)
    assert max(distances.min(0).max(), distances.min(1).max()) < 1e-3


RETINA = "model.bbox_head."
BOX = "model.roi_head.bbox_head."
FEW_SAMPLES = ["model.train_cfg.rcnn.sampler.num=16", "model.train_cfg.rpn.sampler.num=8"]
CASES = {
    "retinanet": ("retinanet",),
    "retinanet_frozen_caffe_bottlenecks": (
        "retinanet",
        "backbone={depth: 50, style: caffe, frozen_stages: 1, norm_eval: true}",
        "backbone.zero_init_residual=true",
        "backbone.norm_cfg={type: BN, requires_grad: false}",
        "backbone_channels=[16, 32, 64, 128]",
        "model.neck={add_extra_convs: on_output, relu_before_extra_convs: true}",
        RETINA + "loss_bbox={type: SmoothL1Loss, beta: 0.11}",
    ),
    "retinanet_norms_crowds_and_border": (
        "retinanet",
        "backbone.type=ResNetV1d",
        "model.neck={norm_cfg: {type: BN}, add_extra_convs: on_lateral}",
        RETINA + "loss_cls={gamma: 1.5, alpha: 0.4, loss_weight: 2}",
        RETINA + "anchor_generator={center_offset: 0.5, scale_major: false}",
        "model.train_cfg={allowed_border: 8, pos_weight: 2}",
        "model.train_cfg.assigner={ignore_iof_thr: 0.5, gt_max_assign_all: false}",
    ),
    "retinanet_sampled_softmax": (
        "retinanet",
        RETINA + "loss_cls={type: CrossEntropyLoss}",
        "model.train_cfg.sampler={type: RandomSampler, num: 64, pos_fraction: 0.25, "
        "neg_pos_ub: 3, add_gt_as_proposals: false}",
    ),
    **{
        f"retinanet_{loss}": (
            "retinanet",
            f"{RETINA}loss_bbox.type={loss}",
            RETINA + "reg_decoded_bbox=true",
        )
        for loss in ("IoULoss", "GIoULoss", "DIoULoss", "CIoULoss")
    },
    "faster_rcnn": ("faster_rcnn",),
    "faster_rcnn_few_samples": ("faster_rcnn", *FEW_SAMPLES),
    "faster_rcnn_one_box_giou": (
        "faster_rcnn",
        BOX + "reg_class_agnostic=true",
        BOX + "reg_decoded_bbox=true",
        BOX + "loss_bbox={type: GIoULoss, loss_weight: 10}",
        "model.rpn_head.num_convs=2",
        "model.roi_head.bbox_roi_extractor.roi_layer={sampling_ratio: 2, aligned: false}",
        "model.train_cfg.rcnn.sampler.add_gt_as_proposals=false",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_losses_gradients_and_predictions_in_float64(case, data, tmp_path, same_samples):
    config = small_config(CASES[case][0], data, *CASES[case][1:])
    same_samples(config)
    config["val_evaluator"]["outfile_prefix"] = str(tmp_path / "ours")
    ours = run_keel(config, tmp_path)
    config["val_evaluator"]["outfile_prefix"] = str(tmp_path / "theirs")
    theirs = run_mmengine(config, tmp_path, ours.start)

    assert_same_training(ours, theirs)
    assert_same_detections(detections(tmp_path / "ours"), detections(tmp_path / "theirs"))


@pytest.mark.parametrize("model", ["retinanet", "faster_rcnn"])
def test_first_losses_in_float32(model, data, tmp_path, same_samples):
    config = small_config(model, data, "train_cfg.max_epochs=1")
    if model == "faster_rcnn":  # Rounding may reorder proposals, so all are taken.
        config["model"]["train_cfg"]["rcnn"]["sampler"]["num"] = 1024
    same_samples(config)
    ours = run_keel(config, tmp_path, "fp32")
    theirs = run_mmengine(config, tmp_path, ours.start, torch.float32)
    assert_same_first_losses(ours, theirs)


@pytest.mark.parametrize("model", ["retinanet", "faster_rcnn"])
def test_weights_go_both_ways(model, data, tmp_path):
    config = small_config(model, data)
    runner = build_runner(
        config | {"default_hooks": {"checkpoint": {"type": "CheckpointHook"}}}, tmp_path / "theirs"
    )
    runner.train()
    config |= {"load_from": str(tmp_path / "theirs/epoch_2.pth")}
    ours = run_keel(config, tmp_path, "fp32")
    assert_same_tensors(ours.start, runner.model.state_dict(), 0)

    export = ["export", "--checkpoint", tmp_path / "keel", "--out", tmp_path / "ours.pth"]
    subprocess.run([TRAINER, *export], check=True)
    runner.load_checkpoint(str(tmp_path / "ours.pth"), strict=True)
    assert_same_tensors(runner.model.state_dict(), ours.weights, 0)


@pytest.mark.parametrize("fills", [True, False])
def test_mask_rcnn_trains_alike_from_bitmaps_and_from_polygons(fills, data, tmp_path, same_samples):
    masks = resolved_config(ROOT / "configs/detection/mask_rcnn_r18_pennfudan.yaml")["model"]
    config = small_config("faster_rcnn", data, "model.type=MaskRCNN", *FEW_SAMPLES)
    config["model"]["roi_head"] |= {
        "mask_roi_extractor": masks["roi_head"]["mask_roi_extractor"] | {"out_channels": 8},
        "mask_head": dict(type="FCNMaskHead", num_classes=3, in_channels=8, conv_out_channels=8),
    }
    config["model"]["train_cfg"]["rcnn"]["mask_size"] = 28
    config["train_dataloader"]["dataset"]["pipeline"][1] |= dict(with_mask=True, poly2mask=fills)
    config |= dict.fromkeys(["val_cfg", "val_dataloader", "val_evaluator"])
    same_samples(config)
    ours = run_keel(config, tmp_path)
    assert_same_training(ours, run_mmengine(config, tmp_path, ours.start))
