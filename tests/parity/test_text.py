"""DBNet and CRNN against MMOCR: training, targets, transforms, metrics and upstream's configs."""

import importlib
import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from pipelines import KeelRandom, load_samples, step
from runs import (
    EVERY_STEP,
    assert_same_distributions,
    assert_same_first_losses,
    assert_same_training,
    run_keel,
    run_mmengine,
)
from safetensors.torch import load_file

from peer import BUILD, ROOT, build_runner, read_metrics, resolved_config

registry = importlib.import_module("ocr_peer").registry
UPSTREAM = Path(registry.__file__).parent / ".mim/configs"
MAPS = ("gt_shrink", "gt_shrink_mask", "gt_thr", "gt_thr_mask")


def random_quad(random, centre):
    size = random.uniform(12, 70), random.uniform(5, 30)
    return cv2.boxPoints((centre, size, random.uniform(-25, 25))) + random.uniform(-1, 1, (4, 2))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Twelve generated pages of bright quadrilaterals, as ICDAR's files and as MMOCR's JSON."""
    folder = tmp_path_factory.mktemp("pages")
    random = np.random.default_rng(0)
    for part in ("images", "gt"):
        (folder / part).mkdir()
    items = []
    for number in range(12):
        image = Image.fromarray(random.integers(0, 90, (160, 192, 3), dtype=np.uint8))
        lines, instances = [], []
        for centre in ((48, 40), (140, 45), (50, 115), (145, 120)):
            quad = random_quad(random, centre).round(2)
            ImageDraw.Draw(image).polygon(quad.ravel().tolist(), (230, 200, 250))
            ignore = bool(random.random() < 0.2)
            lines.append(",".join(map(str, quad.ravel())) + (",###\n" if ignore else ",a,b\n"))
            box = [*quad.min(0), *quad.max(0)]
            instances.append(
                {"polygon": list(quad.ravel()), "bbox": box, "bbox_label": 0, "ignore": ignore}
            )
        image.save(folder / f"images/{number}.png")
        (folder / f"gt/gt_{number}.txt").write_text("".join(lines))
        items.append(
            {
                "img_path": f"images/{number}.png",
                "height": 160,
                "width": 192,
                "instances": instances,
            }
        )
    for name in ("textdet_train", "textdet_test"):
        (folder / f"{name}.json").write_text(json.dumps({"metainfo": {}, "data_list": items}))
    return folder


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """Twelve generated words of several widths, as lists and as MMOCR's JSON."""
    folder = tmp_path_factory.mktemp("words")
    random = np.random.default_rng(0)
    labels = ["".join(random.choice(list("AAB1"), random.integers(1, 5))) for _ in range(12)]
    for number, label in enumerate(labels):
        image = Image.fromarray(
            random.integers(0, 90, (32, random.integers(36, 60)), dtype=np.uint8)
        )
        ImageDraw.Draw(image).text((2, 8), label, 255)
        image.save(folder / f"{number}.png")
    items = [{"img_path": f"{i}.png", "instances": [{"text": t}]} for i, t in enumerate(labels)]
    for split in ("train", "val"):
        (folder / f"{split}.txt").write_text(
            "".join(f"{i}.png\t{t}\n" for i, t in enumerate(labels))
        )
    for name in ("textrecog_train", "textrecog_test"):
        (folder / f"{name}.json").write_text(json.dumps({"metainfo": {}, "data_list": items}))
    return folder


def four_steps(path, *overrides):
    basics = ["train_cfg={max_epochs: 1, val_interval: 1}", "param_scheduler=null"]
    basics += ["optim_wrapper={_delete_: true, optimizer: {type: SGD, lr: 0.003, momentum: 0.9}}"]
    config = resolved_config(ROOT / "configs" / path, [*basics, *overrides])
    for name in ("train_dataloader", "val_dataloader"):
        config[name].update(batch_size=3, num_workers=0)
        config[name]["sampler"]["shuffle"] = False
    return config | EVERY_STEP


def dbnet_config(pages, *overrides):
    places = [f"{split}={{img_path: images, ann_path: gt}}" for split in ("train", "val")]
    config = four_steps(
        "text_detection/dbnet_r18_sroie.yaml",
        f"data_root={pages}",
        *places,
        "test_scale=[256, 256]",
        *overrides,
    )
    del config["train_dataloader"]["dataset"]["pipeline"][2:-1]
    return config


def crnn_config(words, *overrides):
    keep_width = "pipeline.2={_delete_: true, type: RescaleToHeight, height: 32}"
    # Upstream normalises in float32 if these are whole numbers.
    real = "model.data_preprocessor={mean: [127.0], std: [127.0]}"
    path = "text_recognition/crnn_sroie.yaml"
    return four_steps(path, f"data_root={words}", keep_width, real, *overrides)


def use_keels_targets(folder, dtype, agreements):
    """Gives upstream's loss the maps that Keel drew, and notes how well its own agree."""

    def prepare(runner):
        loss = runner.model.det_head.module_loss
        draw = loss.get_targets

        def get_targets(samples):
            batch = load_file(folder / f"dump/batch_{runner.iter + 1}_0.safetensors")
            ours = [batch[name].to(dtype) for name in MAPS]
            agreements.append(
                [
                    ((a - b).abs() < 1e-3).double().mean()
                    for a, b in zip(ours, draw(samples), strict=True)
                ]
            )
            return ours

        loss.get_targets = get_targets

    return prepare


DBNET_CASES = {
    "standard": [],
    "options": [
        "model.neck={bn_re_on_lateral: true, bias_on_smooth: true, conv_after_concat: true}",
        "model.det_head.module_loss={shrink_ratio: 0.6, thr_max: 0.9, min_sidelength: 12,"
        " weight_thr: 3, loss_thr: {type: MaskedSmoothL1Loss, beta: 0.1},"
        " loss_prob: {type: MaskedBalancedBCEWithLogitsLoss, negative_ratio: 1.5}}",
    ],
}


@pytest.mark.parametrize("case", DBNET_CASES)
def test_dbnet_in_float64(case, pages, tmp_path):
    config = dbnet_config(pages, *DBNET_CASES[case])
    ours, agreements = run_keel(config, tmp_path), []
    prepare = use_keels_targets(tmp_path, torch.float64, agreements)
    assert_same_training(ours, run_mmengine(config, tmp_path, ours.start, prepare=prepare))
    print("the maps agree on", np.mean(agreements, 0))
    assert np.mean(agreements, 0).min() > 0.995


@pytest.mark.parametrize("shape", ["quad", "poly"])
def test_dbnet_finds_what_upstream_finds(shape, pages, tmp_path):
    """With a strict overlap, the scores tell outlines apart that differ by a few pixels."""
    config = dbnet_config(pages, f"model.det_head.postprocessor.text_repr_type={shape}")
    config["optim_wrapper"]["optimizer"] = {"type": "Adam", "lr": 0.01}
    config["train_cfg"].update(max_epochs=30, val_interval=30)
    config["val_evaluator"] = [
        step("HmeanIOUMetric", match_iou_thr=iou, prefix=str(iou)) for iou in (0.5, 0.7)
    ]
    ours = run_keel(config, tmp_path, "fp32")
    runner = build_runner(config, tmp_path)
    runner.model.load_state_dict(ours.weights)
    assert ours.val[0]["0.5/hmean"] > 0.6
    for name, score in runner.val().items():
        assert ours.val[0][name] == pytest.approx(score, abs=0.04), name


CRNN_CASES = {
    "standard": [],
    "leaky_convolutional_padded": [
        "model.backbone.leaky_relu=true",
        "model.decoder={rnn_flag: false, module_loss: {flatten: false, reduction: sum}}",
        "optim_wrapper.optimizer.lr=1e-4",
    ],
}


@pytest.mark.parametrize("case", CRNN_CASES)
def test_crnn_in_float64(case, words, tmp_path):
    config = crnn_config(words, *CRNN_CASES[case])
    ours = run_keel(config, tmp_path)
    theirs = run_mmengine(config, tmp_path, ours.start)
    assert_same_training(ours, theirs)
    assert {name: ours.val[0][name] for name in theirs.val[0]} == theirs.val[0]


def test_first_losses_in_float32(pages, words, tmp_path):
    for name, config in (("dbnet", dbnet_config(pages)), ("crnn", crnn_config(words))):
        folder = tmp_path / name
        folder.mkdir()
        ours = run_keel(config, folder, "fp32")
        prepare = use_keels_targets(folder, torch.float32, []) if name == "dbnet" else id
        assert_same_first_losses(
            ours, run_mmengine(config, folder, ours.start, torch.float32, prepare)
        )


@pytest.mark.parametrize(
    ("transform", "levels"),
    [
        (step("RandomCrop", min_side_ratio=0.1), 0),
        (step("ImgAugWrapper", args=[["Fliplr", 1.0]]), 0),
        (step("ImgAugWrapper", args=[{"cls": "Affine", "rotate": 25}]), 0.1),
        (step("ImgAugWrapper", args=[["Resize", 1.7]]), 0.5),
        (step("TorchVisionWrapper", op="ColorJitter", saturation=[1.4, 1.4]), 0.5),
    ],
)
def test_transforms_move_pixels_and_polygons_alike(transform, levels, pages, tmp_path, monkeypatch):
    polygons = importlib.import_module("mmocr.utils.polygon_utils")
    start = [
        step("LoadImageFromFile"),
        step("LoadOCRAnnotations", with_polygon=True, with_label=True),
    ]
    dataset = step("OCRDataset", data_root=str(pages), ann_file="textdet_train.json")
    ours, _ = load_samples(
        dataset | {"pipeline": [*start, step("SeedByName"), transform]}, "mmocr", tmp_path
    )
    importlib.import_module("mmocr.utils").register_all_modules()
    upstream = registry.DATASETS.build(dataset | {"pipeline": [*start, transform]})
    for number in range(12):
        if transform["type"] == "RandomCrop":
            KeelRandom(number).replace_numpys(monkeypatch)
        own, theirs = ours[f"{number}.png"], upstream[number]
        assert np.abs(own["img"].astype(int) - theirs["img"]).mean() <= levels
        np.testing.assert_array_equal(own["gt_ignored"], theirs["gt_ignored"])
        for pair in zip(own["gt_polygons"], theirs["gt_polygons"], strict=True):
            assert polygons.poly_iou(*polygons.polys2shapely(pair)) > 0.999


@pytest.mark.parametrize(
    ("transform", "levels"),
    [
        (step("TextRecogGeneralAug"), 1),
        (step("ReversePixels"), 0),
        (step("CropHeight"), 0),
        (step("TorchVisionWrapper", op="GaussianBlur", kernel_size=5, sigma=1), 1),
    ],
)
def test_transforms_of_words(transform, levels, words, tmp_path, monkeypatch):
    load = step("LoadImageFromFile")
    dataset = step("OCRDataset", data_root=str(words), ann_file="textrecog_train.json")
    pipeline = [load, step("SeedByName"), transform]
    ours, _ = load_samples(dataset | {"pipeline": pipeline}, "mmocr", tmp_path)
    importlib.import_module("mmocr.utils").register_all_modules()
    upstream = registry.DATASETS.build(dataset | {"pipeline": [load, transform]})
    for number in range(12):
        random = KeelRandom(number)
        random.replace_numpys(monkeypatch)
        monkeypatch.setattr("random.randint", lambda a, b, own=random: own.randint(a, b + 1))
        difference = ours[f"{number}.png"]["img"].astype(int) - upstream[number]["img"]
        assert np.abs(difference).max() <= levels


def score_both(metric, truths, predictions, samples, folder):
    items = [{"img_path": str(i), "instances": truth} for i, truth in enumerate(truths)]
    (folder / "truth.json").write_text(json.dumps({"data_list": items}))
    found = [{"img_path": str(i)} | entry for i, entry in enumerate(predictions)]
    (folder / "found.json").write_text(json.dumps(found))
    loader = {"dataset": step("OCRDataset", ann_file="truth.json")}
    config = {"default_scope": "mmocr", "test_dataloader": loader, "test_evaluator": metric}
    (folder / "config.json").write_text(json.dumps(config))
    command = ["score", "--config", "config.json", "--predictions", "found.json", "--work-dir", "."]
    subprocess.run([BUILD / "trainer", *command], check=True, cwd=folder)
    upstream = registry.METRICS.build(metric)
    upstream.process(None, samples)
    theirs = upstream.evaluate(len(samples))
    assert all(0 < value < 1 for value in theirs.values())
    ours = read_metrics(folder, "test")[0]
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("strategy", ["vanilla", "max_matching"])
def test_hmean_on_the_same_predictions(strategy, tmp_path):
    """The texts are crowded, and some polygons on either side cross themselves."""
    random = np.random.default_rng(1)
    truths, predictions, samples = [], [], []
    for _ in range(80):
        quads = [random_quad(random, random.uniform(40, 70, 2)) for _ in range(random.integers(9))]
        found = [
            quad + random.normal(0, 2.5, (4, 2)) for quad in quads * 2 if random.random() < 0.7
        ]
        quads, found = (
            [
                (quad[[0, 2, 1, 3]] if random.random() < 0.1 else quad).ravel().tolist()
                for quad in side
            ]
            for side in (quads, found)
        )
        ignored, scores = random.random(len(quads)) < 0.2, random.random(len(found)).tolist()
        truths.append(
            [{"polygon": q, "ignore": bool(i)} for q, i in zip(quads, ignored, strict=True)]
        )
        predictions.append({"polygons": found, "scores": scores})
        samples.append(
            {
                "pred_instances": predictions[-1],
                "gt_instances": {"polygons": quads, "ignored": ignored},
            }
        )
    metric = step("HmeanIOUMetric", strategy=strategy, match_iou_thr=0.3)
    score_both(metric, truths, predictions, samples, tmp_path)


@pytest.mark.parametrize(
    "metric",
    [
        step("WordMetric", mode=["exact", "ignore_case", "ignore_case_symbol"]),
        step("CharMetric"),
        step("OneMinusNEDMetric"),
        step("CharMetric", valid_symbol=r"[\s\u0430-\u044f!]"),
    ],
)
def test_reading_metrics_on_the_same_predictions(metric, tmp_path):
    random = np.random.default_rng(2)
    letters = list("abAB1 ^!éÉжЖ東")
    labels = ["".join(random.choice(letters, random.integers(12))).strip() for _ in range(500)]
    found = [
        "".join(
            random.choice([c, c.upper(), "", random.choice(letters) + c], p=[0.7, 0.1, 0.1, 0.1])
            for c in label
        )
        for label in labels
    ]
    samples = [
        {"gt_text": {"item": a}, "pred_text": {"item": b}}
        for a, b in zip(labels, found, strict=True)
    ]
    score_both(
        metric, [[{"text": t}] for t in labels], [{"text": t} for t in found], samples, tmp_path
    )


@pytest.mark.parametrize("name", ["dbnet", "crnn"])
def test_upstream_config_takes_a_step_from_the_same_distributions(name, pages, words, tmp_path):
    if name == "dbnet":
        path = UPSTREAM / "textdet/dbnet/dbnet_resnet18_fpnc_1200e_icdar2015.py"
        places = [f"{use}_dataloader.dataset.data_root={pages}" for use in ("train", "val")]
        places += ["model.backbone.init_cfg=null"]
        parameters, score = 12.34, "icdar/hmean"
    else:
        path = UPSTREAM / "textrecog/crnn/crnn_mini-vgg_5e_mj.py"
        places = [f"train_dataloader.dataset.datasets.0.data_root={words}"]
        places += [f"val_dataloader.dataset.datasets.{i}.data_root={words}" for i in range(6)]
        parameters, score = 8.33, "IC15/recog/word_acc_ignore_case_symbol"
    model = build_runner(resolved_config(path, places), tmp_path).model
    model.init_weights()

    dump = f"custom_hooks=[{{type: Dump, folder: {tmp_path}, gradient_steps: 0}}]"
    short = ["train_cfg={max_epochs: 1, val_interval: 1}", "default_hooks.logger.interval=1"]
    command = [BUILD / "test_trainer", "--config", path, "--work-dir", tmp_path / "keel"]
    subprocess.run([*command, "--cfg-options", *places, dump, *short], check=True)
    assert read_metrics(tmp_path / "keel", "train")[0]["loss"] > 0
    assert score in read_metrics(tmp_path / "keel", "val")[0]
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(parameters, abs=0.005)
    assert_same_distributions(load_file(tmp_path / "weights.safetensors"), model.state_dict())
