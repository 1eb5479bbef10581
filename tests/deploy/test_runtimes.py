"""ONNX Runtime and OpenVINO, through the example client, against `trainer predict`."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from client import Model
from pycocotools import mask as rle

CONFIGS = Path(__file__).parents[2] / "configs"
MIN_SCORE = 0.1
SCORE_TOLERANCE = 1e-3
BATCH = 3
LOADING = {"type": "LoadImageFromFile"}


def draw_shapes(random, width, height):
    image = random.integers(20, 90, (height, width, 3), np.uint8)
    for _ in range(2):
        side = int(random.integers(8, min(width, height) // 4))
        centre = random.integers(side, (width - side, height - side))
        colour = random.integers(150, 256, 3).tolist()
        if random.random() < 0.5:
            cv2.circle(image, centre, side, colour, cv2.FILLED)
        else:
            cv2.rectangle(image, centre - side, centre + side, colour, cv2.FILLED)
    return image


def draw_numbers(random, width, height):
    """Rows of 0s and 8s in the demos' seven-segment digits, which their models can read."""
    image = random.integers(20, 90, (height, width, 3), np.uint8)
    for top in range(5, height - 21, 32):
        start = random.integers(2, 16)
        for left in range(start, start + 36, 12):
            digit = image[top : top + 21, left : left + 9]
            digit[:3] = digit[-3:] = digit[:, :3] = digit[:, -3:] = 230
            if random.random() < 0.5:
                digit[9:12] = 230
    return image


def assert_same_rows(ours, theirs, are_one):
    """A row whose score is at the threshold may be on either side alone."""
    for rows, others in (ours, theirs), (theirs, ours):
        for row in rows:
            assert row["score"] < MIN_SCORE + SCORE_TOLERANCE or any(
                abs(row["score"] - other["score"]) < SCORE_TOLERANCE and are_one(row, other)
                for other in others
            ), (row, others)


def are_one_object(a, b):
    if a["class"] != b["class"] or np.abs(np.subtract(a["box"], b["box"])).max() >= 0.5:
        return False
    return "mask" not in a or (a["mask"] != b["mask"]).sum() <= 2 + 0.01 * a["mask"].sum()


def are_one_text(a, b):
    first, second = (np.reshape(text["polygon"], (-1, 2)) for text in (a, b))
    gaps = np.abs(first[:, None] - second).max(axis=2)
    return max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 0.5


def compare(keel, result, folder):
    """Returns how many things there were to compare."""
    if "detections" in keel:
        for found in keel["detections"]:
            if isinstance(found.get("mask"), dict):
                found["mask"] = rle.decode(found["mask"]).astype(bool)
        assert_same_rows(keel["detections"], result["detections"], are_one_object)
        return len(keel["detections"])
    if "texts" in keel:
        assert_same_rows(keel["texts"], result["texts"], are_one_text)
        return len(keel["texts"])
    if "label_image" in keel:
        labels = cv2.imread(str(folder / keel["label_image"]), cv2.IMREAD_UNCHANGED)
        assert (labels != result["labels"]).mean() < 1e-3
        return len(np.unique(labels)) - 1
    if "text" in keel:
        assert result["text"] == keel["text"]
        return len(keel["text"])
    assert result["class"] == keel["class"]
    assert result["score"] == pytest.approx(keel["score"], abs=SCORE_TOLERANCE)
    return 1


def check_run(trainer, folder, run, batches):
    """`batches` are two lists of images, each list of one size."""
    trainer("export", "--checkpoint", run, "--out", "model.onnx")
    models = [Model(folder / "model.onnx", name, MIN_SCORE) for name in ("onnxruntime", "openvino")]
    for number, images in enumerate(batches):
        paths = [folder / f"{number}_{i}.png" for i in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            cv2.imwrite(str(path), image)
        options = ["runtime.precision=fp32"]
        if number == 1 and models[0].notes["task"] == "classification":
            # Its pipeline gives every image one size.
            step = {"type": "Resize", "scale": [72, 56]}
            options.append(f"val_dataloader.dataset.pipeline={json.dumps([LOADING, step])}")
            trainer("export", "--checkpoint", run, "--out", "b.onnx", "--cfg-options", *options)
            for model in models:
                model.steps = Model(folder / "b.onnx").steps
        flags = ["--no-pictures", "--min-score", MIN_SCORE, "--cfg-options", *options]
        lines = trainer("predict", *paths, "--checkpoint", run, *flags).splitlines()
        expected = [json.loads(line) for line in lines]
        for model in models:
            read = [model.read(path) for path in paths]
            for results in model.predict(read), [model.predict([image])[0] for image in read]:
                assert sum(compare(*pair, folder) for pair in zip(expected, results, strict=True))


DEMOS = {
    "classification": (draw_shapes, [(48, 48), (70, 52)], ["epochs=1"]),
    "detection": (draw_shapes, [(96, 80), (67, 121)], []),
    "segmentation": (draw_shapes, [(64, 64), (91, 53)], ["train_cfg.max_epochs=3"]),
    "text_detection": (draw_numbers, [(96, 96), (132, 76)], []),
    "text_recognition": (draw_numbers, [(56, 32), (83, 32)], []),
}


@pytest.mark.parametrize("task", DEMOS)
def test_a_demo(trainer, tmp_path, task):
    draw, sizes, options = DEMOS[task]
    config = CONFIGS / task / "demo.yaml"
    trainer("--config", config, "--seed", 0, "--cfg-options", "work_dir=run", *options)
    random = np.random.default_rng(0)
    batches = [[draw(random, *size) for _ in range(BATCH)] for size in sizes]
    check_run(trainer, tmp_path, "run", batches)


def test_masks_within_boxes(trainer, tmp_path):
    config = Path(__file__).with_name("mask_rcnn.yaml")
    trainer("--config", config, "--seed", 0, "--work-dir", "run")
    random = np.random.default_rng(0)
    batches = [[draw_shapes(random, *size) for _ in range(BATCH)] for size in ((96, 80), (67, 121))]
    check_run(trainer, tmp_path, "run", batches)


def test_a_trained_model(trainer, tmp_path, own_run):
    run, folder = own_run
    images = [cv2.imread(str(path)) for path in sorted(folder.iterdir())[: 2 * BATCH]]
    height, width = images[0].shape[:2]
    sizes = (width, height), (width * 3 // 4, height)
    batches = [[cv2.resize(one, size) for one in images[i::2]] for i, size in enumerate(sizes)]
    check_run(trainer, tmp_path, run.resolve(), batches)
