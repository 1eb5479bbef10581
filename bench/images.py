"""Generates JPEG files of ImageNet's usual size and weight, so that the benchmark needs no data."""

import json
import string
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 500, 375


def generate(folder: Path, classes: int = 4, each: int = 64) -> None:
    random = np.random.default_rng(0)
    for label in range(classes):
        (folder / f"class_{label}").mkdir(parents=True, exist_ok=True)
        for number in range(each):
            blobs = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
            smooth = np.asarray(blobs.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
            grain = random.normal(0, 16, (HEIGHT, WIDTH, 1))  # Brings a file to about 100 kB.
            pixels = np.clip(smooth + grain, 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"class_{label}" / f"{number}.jpg", quality=92)


def list_labels(folder: Path, path: Path) -> Path:
    """Lists the JPEG files of class folders. A list names no classes, so a head may have more."""
    classes = sorted(entry for entry in folder.iterdir() if entry.is_dir())
    path.write_text(
        "".join(
            f"{image.relative_to(folder)} {label}\n"
            for label, own in enumerate(classes)
            for image in sorted(own.iterdir())
            if image.suffix.lower() in (".jpg", ".jpeg")
        )
    )
    return path


def annotate(folder: Path, classes: int = 80, mean_count: int = 7) -> None:
    """Gives the images in `folder` a boxes.json, with about as many random objects as COCO's."""
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ellipse = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    images = []
    annotations: list[dict[str, object]] = []
    for number, path in enumerate(sorted(folder.glob("*/*.jpg"))):
        name = str(path.relative_to(folder))
        images.append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for _ in range(1 + random.poisson(mean_count - 1)):
            size = np.exp(random.uniform(np.log(0.04), np.log(0.8))) * random.uniform(0.6, 1, 2)
            box = np.concatenate([random.uniform(0, 1 - size), size]) * ([WIDTH, HEIGHT] * 2)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": int(random.integers(classes)),
                    "bbox": box.tolist(),
                    "segmentation": [(box[:2] + box[2:] * ellipse).flatten().tolist()],
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
            )
    categories = [{"id": i, "name": f"class_{i}"} for i in range(classes)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "boxes.json").write_text(json.dumps(content))


def transcribe(folder: Path, pages: Path, mean_count: int = 12) -> None:
    """Gives the images in `folder` as many random texts as ICDAR 2015's have, in its format."""
    random = np.random.default_rng(0)
    for part in ("images", "gt"):
        (pages / part).mkdir(parents=True)
    for number, path in enumerate(sorted(folder.glob("*/*.jpg"))):
        with Image.open(path) as image:
            image.resize((1280, 720)).save(pages / f"images/{number}.jpg")
        lines = []
        for _ in range(1 + random.poisson(mean_count - 1)):
            left, top = random.integers(0, [1120, 670])
            right, bottom = random.integers([30, 14], [160, 50]) + np.array([left, top])
            text = "###" if random.random() < 0.6 else "word"
            lines.append(f"{left},{top},{right},{top},{right},{bottom},{left},{bottom},{text}\n")
        (pages / f"gt/gt_{number}.txt").write_text("".join(lines))


def cut_words(folder: Path, words: Path, each: int = 32) -> None:
    """Cuts strips of MJSynth's usual size from the images in `folder`, with random labels."""
    random = np.random.default_rng(0)
    words.mkdir()
    lines = []
    for number, path in enumerate(sorted(folder.glob("*/*.jpg"))):
        with Image.open(path) as image:
            image.crop((0, 0, random.integers(60, 180), 31)).save(words / f"{number}.jpg")
        for _ in range(each):
            label = "".join(random.choice(list(string.ascii_lowercase), random.integers(4, 13)))
            lines.append(f"{number}.jpg {label}\n")
    (words / "list.txt").write_text("".join(lines))


def draw_masks(folder: Path, masks: Path, classes: int = 150) -> None:
    """Gives each image in `folder` a mask of a dozen regions, numbered as ADE20K's are."""
    random = np.random.default_rng(0)
    for path in sorted(folder.glob("*/*.jpg")):
        cells = Image.fromarray(random.integers(0, classes + 1, (3, 4), dtype=np.uint8))
        target = masks / path.relative_to(folder).with_suffix(".png")
        target.parent.mkdir(parents=True, exist_ok=True)
        cells.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST).save(target)
