"""`trainer score` against pycocotools, and against MMDetection's VOC dataset and metric."""

import json
import subprocess

import numpy as np
import pytest
from mmdet.datasets import VOCDataset
from mmdet.evaluation.functional import eval_map
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from peer import ROOT, TRAINER, read_metrics

SHARED = ROOT.parent / "shared" / "data"


def score(folder, config, results):
    (folder / "config.json").write_text(json.dumps(config))
    command = [TRAINER, "score", "--config", folder / "config.json", "--predictions", results]
    subprocess.run([*command, "--work-dir", folder], check=True)
    line = read_metrics(folder, "test")[-1]
    # pycocotools writes -1 for what is undefined.
    return {name: -1 if value is None else value for name, value in line.items() if "/" in name}


def assert_like_pycocotools(folder, truth, results, **settings):
    metric = {"type": "CocoMetric", "ann_file": str(truth), "classwise": True, **settings}
    ours = score(folder, {"test_evaluator": metric}, results)

    annotations = COCO(str(truth))
    kind = "segm" if settings.get("metric") == "segm" else "bbox"
    found = json.loads(results.read_text())
    if kind == "segm":  # As in MMDetection, so that a detection's area is its mask's.
        found = [{key: each[key] for key in each if key != "bbox"} for each in found]
    theirs = COCOeval(annotations, annotations.loadRes(found), kind)
    theirs.params.maxDets = settings.get("proposal_nums", theirs.params.maxDets)
    theirs.params.iouThrs = np.array(settings.get("iou_thrs", theirs.params.iouThrs))
    theirs.params.useCats = settings.get("metric") != "proposal"
    if not theirs.params.useCats:
        theirs.params.catIds = annotations.getCatIds()  # In the file's order, as in MMDetection.
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert list(ours.values())[:12] == pytest.approx(theirs.stats, abs=1e-9)
    for number, category in enumerate(theirs.params.catIds if theirs.params.useCats else []):
        expected = theirs.eval["precision"][:, :, number, 0, -1].mean()
        name = annotations.cats[category]["name"]
        assert ours[f"coco/{name}_precision"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.skipif(not (SHARED / "coco-eval").exists(), reason="needs the COCO sample")
def test_coco_sample(tmp_path):
    truth = SHARED / "coco-eval/sampled_gts_bbox_area.json"
    results = SHARED / "coco-eval/instances_val2014_fakebbox100_results.json"
    assert_like_pycocotools(tmp_path, truth, results)


@pytest.mark.skipif(not (SHARED / "coco-eval").exists(), reason="needs the COCO sample")
def test_masks_of_the_coco_sample(tmp_path):
    """Its ground truth has no masks, so each box stands for its object's outline."""
    truth = json.loads((SHARED / "coco-eval/sampled_gts_bbox_area.json").read_text())
    for entry in truth["annotations"]:
        x, y, width, height = entry["bbox"]
        entry["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    results = SHARED / "coco-eval/instances_val2014_fakesegm100_results.json"
    assert_like_pycocotools(tmp_path, tmp_path / "truth.json", results, metric="segm")


def random_case(seed):
    """Boxes on a coarse grid and few scores, so that IoUs, areas and scores tie at every edge."""
    random = np.random.default_rng(seed)
    grid = [8, 1, 0.37][seed % 3]
    ids = random.permutation(200)[:25].tolist()
    ids = [f"image {number}" for number in ids] if seed % 4 == 3 else ids
    categories = [9, 2, 40, 5]

    def box():
        sides = random.choice([0, 16, 32, 32, 48, 96, 96, 160], 2)
        return [*(grid * random.integers(0, 12, 2)).tolist(), *sides.tolist()]

    objects, results = [], []
    for image in ids:
        own = [
            {"image_id": image, "category_id": int(random.choice(categories[:3])), "bbox": box()}
            for _ in range(random.choice([0, 1, 4, 20]))
        ]
        for entry in own:
            area = entry["bbox"][2] * entry["bbox"][3] * random.choice([1, 1, 0.5])
            crowd = int(random.random() < 0.15)
            objects.append(entry | {"id": len(objects) + 1, "area": area, "iscrowd": crowd})
        for _ in range(random.choice([0, 3, 30, 450])):
            entry = {
                "image_id": image,
                "category_id": int(random.choice(categories)),
                "bbox": box(),
            }
            if own and random.random() < 0.6:
                entry = own[random.integers(len(own))]
                moved = np.abs(entry["bbox"] + grid * random.integers(-1, 2, 4))
                entry = entry | {"bbox": moved.tolist()}
            results.append(entry | {"score": round(random.random(), 1 + seed % 2)})
    random.shuffle(results)
    truth = {
        "images": [{"id": image} for image in ids],
        "annotations": objects,
        "categories": [{"id": number, "name": f"c{number}"} for number in categories],
    }
    return truth, results


SETTINGS = [
    {},
    {"proposal_nums": [100, 300, 1000]},
    {"iou_thrs": [0.1, 0.5, 1.0]},
    {"metric": "proposal"},
    {},
]


@pytest.mark.parametrize("seed", range(20))
def test_random_cases(tmp_path, seed):
    paths = tmp_path / "truth.json", tmp_path / "results.json"
    for path, content in zip(paths, random_case(seed), strict=True):
        path.write_text(json.dumps(content))
    assert_like_pycocotools(tmp_path, *paths, **SETTINGS[seed % len(SETTINGS)])


@pytest.mark.parametrize("seed", range(8))
def test_random_masks(tmp_path, seed):
    """Objects are polygons of several parts, and crowds are counts or their compressed text."""
    truth, results = random_case(seed)
    random, size = np.random.default_rng(seed), {"height": 200, "width": 230}

    def outline(entry):
        corner, sides = np.split(np.array(entry["bbox"]), 2)
        shares = random.normal([[0, 0], [0.5, 0.1], [1, 0], [1, 1], [0, 1]], 0.07, (2, 5, 2))
        return (corner + (sides + 2) * shares).reshape(2, 10)[: random.integers(1, 3)].tolist()

    def encoded(entry):
        runs = mask.merge(mask.frPyObjects(outline(entry), *size.values()))
        if entry.get("id", 0) % 2 == 0:
            return runs | {"counts": runs["counts"].decode()}
        changes = np.flatnonzero(np.diff(mask.decode(runs).flatten("F"), prepend=0, append=2))
        return runs | {"counts": np.diff(changes, prepend=0).tolist()}

    truth["images"] = [image | size for image in truth["images"]]
    for entry in truth["annotations"]:
        entry["segmentation"] = encoded(entry) if entry["iscrowd"] else outline(entry)
    results = [{**entry, "segmentation": encoded(entry)} for entry in results]
    paths = tmp_path / "truth.json", tmp_path / "results.json"
    for path, content in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(content))
    assert_like_pycocotools(tmp_path, *paths, metric="segm")


def write_voc(folder, random):
    """With difficult objects, fractions, boxes of no size and boxes that leave the image."""
    (folder / "Annotations").mkdir()
    (folder / "list.txt").write_text("".join(f"{number:03}\n" for number in range(40)))
    for number in range(40):
        text = "<annotation><size><width>120</width><height>100</height></size>"
        for _ in range(random.integers(0, 9)):
            corner = random.uniform(0, 70, 2).round(1)
            edges = zip(
                ("xmin", "ymin", "xmax", "ymax"),
                [*corner, *(corner + random.choice([0, 20, 30, 45, 60], 2))],
                strict=True,
            )
            text += f"<object><name>{random.choice(['cat', 'dog', 'bus'])}</name>"
            text += random.choice(["", "<difficult>0</difficult>", "<difficult>1</difficult>"])
            text += f"<bndbox>{''.join(f'<{k}>{v}</{k}>' for k, v in edges)}</bndbox></object>"
        (folder / f"Annotations/{number:03}.xml").write_text(text + "</annotation>")


@pytest.mark.parametrize("mode", ["11points", "area"])
@pytest.mark.parametrize("seed", range(2))
def test_voc(tmp_path, mode, seed):
    random = np.random.default_rng(seed)
    write_voc(tmp_path, random)
    settings = {
        "data_root": str(tmp_path),
        "ann_file": "list.txt",
        "data_prefix": {"sub_data_root": ""},
        "metainfo": {"classes": ["dog", "cat", "bus", "cow"]},
        "test_mode": True,
    }
    dataset = VOCDataset(**settings)
    truths, detections, results = [], [], []
    for image in map(dataset.get_data_info, range(len(dataset))):
        rows = [[*one["bbox"], one["bbox_label"], one["ignore_flag"]] for one in image["instances"]]
        rows = np.array(rows, np.float32).reshape(-1, 6)
        plain, hard = rows[rows[:, 5] == 0], rows[rows[:, 5] == 1]
        truths.append({"bboxes": plain[:, :4], "labels": plain[:, 4]})
        truths[-1] |= {"bboxes_ignore": hard[:, :4], "labels_ignore": hard[:, 4]}

        found = rows.repeat(2, axis=0)
        found[:, :4] += random.normal(0, 3, (len(found), 4))
        labels = found[:, 4].astype(int) + (random.random(len(found)) < 0.1)
        found[:, 4] = random.random(len(found))
        detections.append([found[labels == label, :5] for label in range(4)])
        for (left, top, right, bottom, value, _), label in zip(found.tolist(), labels, strict=True):
            box = [left, top, right - left, bottom - top]
            entry = {"image_id": image["img_id"], "category_id": int(label)}
            results.append(entry | {"bbox": box, "score": value})

    (tmp_path / "results.json").write_text(json.dumps(results))
    config = {
        "test_dataloader": {"dataset": {"type": "VOCDataset", **settings}},
        "test_evaluator": {"type": "VOCMetric", "eval_mode": mode, "iou_thrs": [0.5, 0.7]},
    }
    ours = score(tmp_path, config, tmp_path / "results.json")
    for threshold in (50, 70):
        rules = {"iou_thr": threshold / 100, "eval_mode": mode, "use_legacy_coordinate": True}
        expected, _ = eval_map(detections, truths, logger="silent", nproc=1, **rules)
        assert ours[f"pascal_voc/AP{threshold}"] == pytest.approx(expected, abs=1e-6)
