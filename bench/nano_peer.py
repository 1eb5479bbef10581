"""Trains one of Ultralytics' nano detectors from scratch, with its defaults, on COCO's format.

Its last line of output is JSON: the seconds that training took, and COCO's box mAP.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

CPUS = len(os.sched_getaffinity(0))


def write_split(annotations: Path, images: Path, root: Path, split: str) -> dict[str, Any]:
    """Lays one split out as Ultralytics reads it, and returns its annotations."""
    coco: dict[str, Any] = json.loads(annotations.read_text())
    numbers = {category["id"]: i for i, category in enumerate(coco["categories"])}
    for kind in ("images", "labels"):
        (root / kind / split).mkdir(parents=True)
    for image in coco["images"]:
        name = Path(image["file_name"])
        shutil.copy(images / name, root / "images" / split)
        lines = []
        for one in coco["annotations"]:
            if one["image_id"] == image["id"]:
                x, y, w, h = one["bbox"]
                across, down = image["width"], image["height"]
                shares = ((x + w / 2) / across, (y + h / 2) / down, w / across, h / down)
                lines.append(" ".join(map(str, (numbers[one["category_id"]], *shares))))
        (root / "labels" / split / f"{name.stem}.txt").write_text("\n".join(lines))
    return coco


def keep_offline(scratch: Path) -> None:
    """Without these it would report its use, install packages and fetch a font."""
    import matplotlib

    settings = scratch / "Ultralytics"
    settings.mkdir()
    shutil.copy(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), settings / "Arial.ttf"
    )
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(scratch))


def score(model: Any, coco: dict[str, Any], images: Path, size: int) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    found = []
    for image in coco["images"]:
        boxes = model.predict(images / image["file_name"], imgsz=size, conf=0.001, verbose=False)
        for left, top, right, bottom, confidence, label in boxes[0].boxes.data.tolist():
            found.append(
                {
                    "image_id": image["id"],
                    "category_id": coco["categories"][int(label)]["id"],
                    "bbox": [left, top, right - left, bottom - top],
                    "score": confidence,
                }
            )
    if not found:
        return 0.0
    truth = COCO()
    truth.dataset = {"info": {}, **coco}
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(evaluation.stats[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "val", "images", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="yolo11n")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    scratch = options.scratch.resolve()
    write_split(options.train, options.images, scratch, "train")
    coco = write_split(options.val, options.images, scratch, "val")
    names = [category["name"] for category in coco["categories"]]
    data = {"path": str(scratch), "train": "images/train", "val": "images/val", "names": names}
    (scratch / "data.yaml").write_text(json.dumps(data))
    keep_offline(scratch)
    os.environ["OMP_NUM_THREADS"] = str(CPUS)

    import torch
    from ultralytics import YOLO

    model = YOLO(f"{options.model}.yaml")
    # It would leave one core idle.
    model.add_callback("on_train_epoch_start", lambda _: torch.set_num_threads(CPUS))
    # It keeps this layout for GPUs, but a CPU gains from it too.
    model.add_callback(
        "on_train_start", lambda trainer: trainer.model.to(memory_format=torch.channels_last)
    )
    start = time.perf_counter()
    model.train(
        data=scratch / "data.yaml",
        project=scratch,
        imgsz=options.size,
        epochs=options.epochs,
        pretrained=False,
        plots=False,
    )
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "mAP": score(model, coco, options.images, options.size)}))


if __name__ == "__main__":
    main()
