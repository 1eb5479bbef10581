"""Runs a file of `trainer export` with ONNX Runtime or OpenVINO, and prints JSON for each image.

    python client.py model.onnx photo.jpg...

It needs numpy, opencv-python, pillow and onnxruntime, and shapely for text detection. All that it
knows of the model comes from the file's metadata.
"""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from PIL import Image

Array = Any
Json = dict[str, Any]


def resize(image: Array, width: int, height: int, step: Json) -> Array:
    method = step.get("interpolation", "bilinear")
    if step.get("backend") == "pillow":
        resampling = Image.Resampling[method.upper()]
        return np.asarray(Image.fromarray(image).resize((width, height), resampling))
    flags = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}
    return cv2.resize(image, (width, height), interpolation=flags[method])


def apply_step(image: Array, step: Json) -> Array:
    """The steps that `trainer init` uses. Add those that your own pipeline has."""
    height, width = image.shape[:2]
    kind = step["type"]
    if kind == "Resize":
        across, down = np.broadcast_to(step["scale"], 2).tolist()
        if step.get("keep_ratio"):
            long, short = max(across, down), min(across, down)
            factor = min(long / max(width, height), short / min(width, height))
            across, down = int(width * factor + 0.5), int(height * factor + 0.5)
        return resize(image, across, down, step)
    if kind == "ResizeEdge":
        side, short = step["scale"], min(width, height)
        return resize(image, side * width // short, side * height // short, step)
    if kind == "CenterCrop":
        side = step["crop_size"]
        top, left = round((height - side) / 2), round((width - side) / 2)
        return image[top : top + side, left : left + side]
    if kind == "RescaleToHeight":
        across = max(step.get("min_width") or 0, math.ceil(step["height"] / height * width))
        divisor = step.get("width_divisor", 1)
        across = round(min(across, step.get("max_width") or across) / divisor) * divisor
        return resize(image, across, step["height"], step)
    raise NotImplementedError(f"the model's images go through {step}")


class Model:
    def __init__(self, path: Path, runtime: str = "onnxruntime", min_score: float = 0.3) -> None:
        session = onnxruntime.InferenceSession(path)
        self.notes: dict[str, str] = session.get_modelmeta().custom_metadata_map
        self.classes: list[str] = json.loads(self.notes["classes"])
        self.steps: list[Json] = json.loads(self.notes["resize"])
        self.min_score = min_score
        self.names = [output.name for output in session.get_outputs()]
        self.run: Callable[[Array], Sequence[Array]]
        if runtime == "openvino":
            import openvino

            # It would compute in bfloat16 where the processor has that.
            exact = {"INFERENCE_PRECISION_HINT": "f32"}
            compiled = openvino.compile_model(path, "CPU", exact)
            self.run = lambda images: compiled(images).to_tuple()
        else:
            self.run = lambda images: session.run(None, {"images": images})

    def read(self, path: Path) -> Array:
        flag = cv2.IMREAD_GRAYSCALE if self.notes["channels"] == "grey" else cv2.IMREAD_COLOR_RGB
        return cv2.imread(str(path), flag)

    def predict(self, images: Sequence[Array]) -> list[Json]:
        """The images must have one size once they are resized."""
        inputs = list(images)
        for step in self.steps:
            inputs = [apply_step(image, step) for image in inputs]
        outputs = self.run(np.stack([np.atleast_3d(image) for image in inputs]))
        results = []
        for i, (image, seen) in enumerate(zip(images, inputs, strict=True)):
            own = {name: output[i] for name, output in zip(self.names, outputs, strict=True)}
            decode = DECODERS[self.notes["task"]]
            results.append(decode(self, own, np.array(image.shape[1::-1]), seen.shape[1::-1]))
        return results


# Each decoder gets one image's outputs, and its width and height before and after resizing.


def classify(model: Model, outputs: Json, size: Array, seen: Array) -> Json:
    label = int(outputs["labels"])
    return {"class": model.classes[label], "score": float(outputs["scores"][label])}


def stretcher(cells: int, start: float, end: float, pixels: int) -> Array:
    """The matrix that spreads a row of cells from `start` to `end` of a row of pixels."""
    places = (np.arange(pixels) + 0.5 - start) * cells / max(end - start, 1e-6) - 0.5
    return np.maximum(1 - np.abs(places[:, None] - np.arange(cells)), 0)


def mask_of(model: Model, outputs: Json, row: int, box: Array, size: Array, seen: Array) -> Array:
    threshold = float(model.notes["mask_threshold"])
    if "box_masks" in outputs:  # Probabilities that cover the box.
        small = outputs["box_masks"][row]
        across, down = (stretcher(len(small), box[i], box[i + 2], size[i]) for i in (0, 1))
        return down @ small @ across.T >= threshold
    stride = int(model.notes["mask_stride"])  # Logits that cover the padded input.
    logits = cv2.resize(outputs["mask_logits"][row], None, fx=stride, fy=stride)
    logits = cv2.resize(logits, tuple(np.ceil(logits.shape[::-1] * size / seen).astype(int)))
    return logits[: size[1], : size[0]] > math.log(threshold / (1 - threshold))


def detect(model: Model, outputs: Json, size: Array, seen: Array) -> Json:
    found = []
    for row in np.flatnonzero((outputs["labels"] >= 0) & (outputs["scores"] >= model.min_score)):
        box = outputs["boxes"][row] * np.tile(size / seen, 2)
        name = model.classes[outputs["labels"][row]]
        found.append({"class": name, "score": float(outputs["scores"][row]), "box": box})
        if "mask_threshold" in model.notes:
            found[-1]["mask"] = mask_of(model, outputs, int(row), box, size, seen)
    return {"detections": found}


def segment(model: Model, outputs: Json, size: Array, seen: Array) -> Json:
    if tuple(size) == seen:
        return {"labels": outputs["labels"]}
    logits = [cv2.resize(plane, tuple(size)) for plane in outputs["logits"]]
    return {"labels": np.argmax(logits, axis=0)}


def find_texts(model: Model, outputs: Json, size: Array, seen: Array) -> Json:
    """DBNet marks the core of each text, which has to be outlined and widened."""
    import shapely

    rules = json.loads(model.notes["postprocessor"])
    probabilities = outputs["probabilities"]
    cores = (probabilities > rules["mask_thr"]).astype(np.uint8)
    texts = []
    for outline in cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        slack = rules["epsilon_ratio"] * cv2.arcLength(outline, closed=True)
        core = cv2.approxPolyDP(outline, slack, closed=True).reshape(-1, 2)
        score = float(probabilities[cv2.fillPoly(np.zeros_like(cores), [core], 1) == 1].mean())
        if len(core) < 4 or score < max(rules["min_text_score"], model.min_score):
            continue
        shape = shapely.Polygon(core)
        margin = rules["unclip_ratio"] * shape.area / shape.length
        arc_steps = round(math.pi / 4 / math.acos(1 - 0.25 / max(margin, 1)))
        widened = shape.buffer(margin, quad_segs=arc_steps)
        if widened.is_empty or not isinstance(widened, shapely.Polygon):
            continue
        polygon = np.round(widened.exterior.coords[:-1]).astype(np.float32)
        if rules["text_repr_type"] == "quad":
            rectangle = cv2.minAreaRect(polygon)
            if min(rectangle[1]) < rules["min_text_width"]:
                continue
            polygon = cv2.boxPoints(rectangle)
        texts.append({"score": score, "polygon": polygon * size / seen})
    return {"texts": texts}


def spell(model: Model, outputs: Json, size: Array, seen: Array) -> Json:
    return {"text": "".join(model.classes[symbol] for symbol in outputs["symbols"] if symbol >= 0)}


DECODERS: dict[str, Callable[[Model, Json, Array, Array], Json]] = {
    "classification": classify,
    "detection": detect,
    "instance_segmentation": detect,
    "semantic_segmentation": segment,
    "text_detection": find_texts,
    "text_recognition": spell,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a file of `trainer export`.")
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--runtime", choices=["onnxruntime", "openvino"], default="onnxruntime")
    options = parser.parse_args()
    model = Model(options.model, options.runtime)
    for path in options.images:
        print(json.dumps(model.predict([model.read(path)])[0], default=np.ndarray.tolist))


if __name__ == "__main__":
    main()
