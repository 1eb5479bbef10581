"""Points a toolbox's own config at generated data, and makes its images small and its run short."""

import importlib.util
import json
import re
from pathlib import Path

import clips
import images
import kitti
from peer import resolved_config

SIZE_KEYS = {"scale", "scales", "img_scale", "crop_size", "size", "border", "stride"}


def configs_of(toolbox):
    return Path(importlib.util.find_spec(toolbox).origin).parent / ".mim/configs"


def generate(folder):
    """Two samples for each task."""
    pictures = folder / "images"
    images.generate(pictures, classes=2, each=1)
    images.list_labels(pictures, pictures / "list.txt")
    (folder / "stems.txt").write_text("class_0/0\nclass_1/0\n")
    images.transcribe(pictures, folder / "pages")
    images.cut_words(pictures, folder / "words", each=1)
    clips.film(pictures, folder / "videos", count=2, each=1)
    kitti.generate(folder / "kitti", 2)
    kitti.write_objects(folder / "kitti")
    return folder


def input_of(toolbox, data):
    """A file to predict."""
    others = {"mmaction": "videos/0.mp4", "mmdet3d": "kitti/training/velodyne/000000.bin"}
    return data / others.get(toolbox, "images/class_0/0.jpg")


def mappings_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from mappings_in(item)


def quartered(size):
    """Sides stay multiples of 32."""
    if isinstance(size, list):
        return [quartered(side) for side in size]
    return size if not isinstance(size, int) or abs(size) < 128 else round(size / 128) * 32


def dataset_in(data, config):
    """The options that make one of the config's datasets read the generated files."""
    scope, model = config["default_scope"], config["model"]
    count = next((own["num_classes"] for own in mappings_in(model) if "num_classes" in own), 0)
    if scope == "mmseg":
        images.draw_masks(data / "images", data / "masks", count - 1)
    if scope == "mmdet":
        images.annotate(data / "images", count)
        files = {"data_root": data / "images", "ann_file": "boxes.json", "data_prefix": {"img": ""}}
        classes = [f"class_{number}" for number in range(count)]
        return files | {"type": "CocoDataset", "metainfo": {"classes": classes}}
    if scope == "mmocr" and "det_head" in model:
        folders = {"img_path": "images", "ann_path": "gt"}
        return {"type": "IcdarFolderDataset", "data_root": data / "pages", "data_prefix": folders}
    return {
        "mmpretrain": {
            "type": "CustomDataset",
            "data_root": data / "images",
            "ann_file": "list.txt",
        },
        "mmseg": {
            "data_root": data,
            "data_prefix": {"img_path": "images", "seg_map_path": "masks"},
            "ann_file": "stems.txt",
            "img_suffix": ".jpg",
            "seg_map_suffix": ".png",
        },
        "mmocr": {
            "type": "RecogTextDataset",
            "data_root": data / "words",
            "ann_file": "list.txt",
            "parser_cfg": {"type": "LineStrParser"},
        },
        "mmaction": {"data_root": data / "videos", "ann_file": "list.txt"},
        "mmdet3d": {
            "data_root": data / "kitti",
            "ann_file": "all.pkl",
            "data_prefix": {"pts": "training/velodyne"},
        },
    }[scope]


def redirect(dataset, place):
    if "dataset" in dataset or "datasets" in dataset:
        for inner in dataset.get("datasets") or [dataset["dataset"]]:
            redirect(inner, place)
        dataset |= {"times": 1} if "times" in dataset else {}
        return
    lasting = ("type", "pipeline", "test_mode", "modality", "metainfo", "reduce_zero_label")
    kept = {key: dataset[key] for key in lasting if key in dataset}
    if kept["type"].startswith("CIFAR"):  # Its images need no loading.
        kept["pipeline"].insert(0, {"type": "LoadImageFromFile"})
    dataset.clear()
    dataset |= kept | place


def overrides_for(path, data):
    """For two epochs or iterations, from random weights, with a checkpoint after each."""
    config = resolved_config(path)
    model, place = config["model"], dataset_in(data, config)
    shrinks = config["default_scope"] not in ("mmpretrain", "mmaction") and "img_size" not in str(
        model
    )
    for loader in (config["train_dataloader"], config["val_dataloader"]):
        loader |= {"batch_size": 2, "num_workers": 1}
        redirect(loader["dataset"], place)
    changed = ["model", "train_dataloader", "val_dataloader", "val_evaluator"]
    changed += [key for key in ("custom_hooks", "data_preprocessor") if config.get(key)]
    for own in mappings_in([config[key] for key in changed]):
        own |= {key: quartered(own[key]) for key in SIZE_KEYS & own.keys() if shrinks}
        own |= {"pretrained": None} if "pretrained" in own else {}
        own |= {"init_cfg": None} if "Pretrained" in str(own.get("init_cfg")) else {}
        if own.get("mode") == "slide":
            own["stride"] = list(map(min, own["stride"], own["crop_size"]))
        if own.get("type") == "HRNet":  # From random weights, it overflows under frozen BatchNorm.
            own["norm_eval"] = False
        if "info_path" in own:
            own |= {"data_root": data / "kitti", "info_path": data / "kitti/objects.pkl"}
        if re.search("(Coco|Kitti)Metric", str(own.get("type"))):
            own["ann_file"] = place["data_root"] / place["ann_file"]
    length = "max_iters" if "max_iters" in config["train_cfg"] else "max_epochs"
    return [
        *(f"{key}=null" for key in changed),
        *(f"{key}={json.dumps(config[key], default=str)}" for key in changed),
        f"train_cfg={{{length}: 2, val_interval: 2}}",
        "default_hooks={checkpoint: {interval: 1, max_keep_ckpts: -1}, logger: {interval: 1}}",
        "load_from=null",
        "randomness.seed=0",
    ]
