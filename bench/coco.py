"""Times the scoring and the loading of generated COCO files, as large as val2017 and train2017.

As a program: coco.py [--pairs N] [--scale FRACTION]. With --peer TRUTH RESULTS KIND it is
pycocotools.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import cos, sin, tau
from pathlib import Path
from random import Random
from typing import Any, TextIO

from measure import Failure, spread

ROOT = Path(__file__).resolve().parent.parent
TRAINER = Path(os.environ.get("KEEL_BUILD", ROOT / "build" / "cpu")) / "trainer"

WIDTH, HEIGHT, CLASSES, DETECTIONS = 640, 480, 80, 100
#: Images and objects.
VAL, TRAIN = (5_000, 36_781), (118_287, 860_001)
#: As in COCO, about three objects in ten are of one class.
CLASS_WEIGHTS = [35] + [1] * (CLASSES - 1)

ELLIPSE = [((1 + cos(i * tau / 24)) / 2, (1 + sin(i * tau / 24)) / 2) for i in range(24)]

Entry = dict[str, Any]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(command: Sequence[str | Path]) -> Finished:
    """Times a whole process, from its start to its exit."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{output}")
    seconds = time.perf_counter() - start
    return Finished(output, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def draw_box(random: Random) -> list[float]:
    width, height = (round(6 * 70 ** random.random(), 2) for _ in range(2))
    left, top = random.uniform(0, WIDTH - width), random.uniform(0, HEIGHT - height)
    return [round(left, 2), round(top, 2), width, height]


def draw_class(random: Random) -> int:
    return 1 + random.choices(range(CLASSES), CLASS_WEIGHTS)[0]


def draw_objects(images: int, count: int) -> Iterator[Entry]:
    random = Random(0)
    # Drawing every polygon afresh would take minutes. `with_outline` gives ones to score.
    polygons = [
        [round(random.uniform(0, HEIGHT), 2) for _ in range(2 * random.randint(8, 49))]
        for _ in range(1000)
    ]
    for number in range(count):
        box = draw_box(random)
        yield {
            "segmentation": [random.choice(polygons)],
            "area": 0.6 * box[2] * box[3],
            "iscrowd": int(random.random() < 0.012),
            "image_id": random.randrange(images),
            "bbox": box,
            "category_id": draw_class(random),
            "id": number + 1,
        }


def draw_detections(images: int, objects: Iterable[Entry]) -> Iterator[Entry]:
    """For each image, three guesses at each of its objects, and the rest anywhere."""
    random = Random(1)
    by_image: list[list[Entry]] = [[] for _ in range(images)]
    for entry in objects:
        by_image[entry["image_id"]].append(entry)
    for image, entries in enumerate(by_image):
        for number in range(DETECTIONS):
            box, category, score = draw_box(random), draw_class(random), random.random() ** 3
            if number < 3 * len(entries):
                entry = entries[number // 3]
                noise = 0.08 * min(entry["bbox"][2:])
                box = [value + random.gauss(0, noise) for value in entry["bbox"]]
                category, score = entry["category_id"], random.random() ** 0.5
            yield {"image_id": image, "bbox": box, "score": score, "category_id": category}


def with_outline(entry: Entry) -> Entry:
    """Gives an object the ellipse in its box."""
    left, top, width, height = entry["bbox"]
    corners = [(left + width * x, top + height * y) for x, y in ELLIPSE]
    return entry | {"segmentation": [[round(value, 2) for value in chain(*corners)]]}


def with_runs(entry: Entry) -> Entry:
    """Gives a detection that ellipse in place of its box, as a detector's result file has it."""
    from pycocotools import mask

    runs = mask.frPyObjects(with_outline(entry)["segmentation"], HEIGHT, WIDTH)[0]
    rest = {key: value for key, value in entry.items() if key != "bbox"}
    return rest | {"segmentation": runs | {"counts": runs["counts"].decode()}}


def write_list(file: TextIO, entries: Iterable[Entry]) -> None:
    """One entry at a time, since a child inherits this process's peak of memory."""
    encode = json.JSONEncoder(separators=(",", ":")).encode
    file.write("[")
    for number, entry in enumerate(entries):
        file.write(("," if number else "") + encode(entry))
    file.write("]")


def write_annotations(path: Path, images: int, objects: Iterable[Entry]) -> None:
    size = {"height": HEIGHT, "width": WIDTH}
    with path.open("w") as file:
        file.write('{"info":{},"images":')
        write_list(file, ({"file_name": f"{i:012}.jpg", **size, "id": i} for i in range(images)))
        file.write(',"annotations":')
        write_list(file, objects)
        file.write(',"categories":')
        write_list(file, ({"id": i + 1, "name": f"class {i + 1}"} for i in range(CLASSES)))
        file.write("}")


def score_command(scratch: Path, config: Entry, results: Path) -> list[str | Path]:
    path = scratch / "config.json"
    path.write_text(json.dumps(config))
    return [TRAINER, "score", "--config", path, "--predictions", results, "--work-dir", scratch]


def score_with_pycocotools(truth: str, results: str, kind: str) -> None:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    annotations = COCO(truth)
    evaluation = COCOeval(annotations, annotations.loadRes(results), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    print(json.dumps(evaluation.stats.tolist()))


def time_scoring(scratch: Path, kind: str, pairs: int, scale: float = 1) -> Entry:
    """`trainer score` beside pycocotools, each from its start and from the same two files."""
    images, objects = (round(scale * count) for count in VAL)
    truth, results = scratch / "val.json", scratch / "results.json"
    wanted = draw_objects(images, objects)
    found = draw_detections(images, draw_objects(images, objects))
    write_annotations(truth, images, map(with_outline, wanted) if kind == "segm" else wanted)
    with results.open("w") as file:
        write_list(file, map(with_runs, found) if kind == "segm" else found)
    config = {"test_evaluator": {"type": "CocoMetric", "ann_file": str(truth), "metric": kind}}
    commands: dict[str, list[str | Path]] = {
        "keel": score_command(scratch, config, results),
        "peer": [sys.executable, __file__, "--peer", truth, results, kind],
    }
    runs: dict[str, list[Finished]] = {side: [] for side in commands}
    for pair in range(pairs):
        for side in sorted(commands, reverse=pair % 2 == 1):
            runs[side].append(run(commands[side]))

    line = json.loads((scratch / "metrics.jsonl").read_text().splitlines()[-1])
    ours = [value for name, value in line.items() if name.startswith("coco/")]
    theirs = json.loads(runs["peer"][-1].output.splitlines()[-1])
    difference = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    speedups = [peer.seconds / own.seconds for own, peer in zip(*runs.values(), strict=True)]
    print(f"scoring {images * DETECTIONS} detections, {kind}: {spread(speedups, 1)} x pycocotools")
    print(f"  the twelve numbers differ by at most {difference:.1e}")
    row = {"workload": f"coco_{kind}_scoring", "peer": "pycocotools", "speedups": speedups}
    return row | {
        "speedup": statistics.median(speedups),
        **summarize("keel", runs["keel"]),
        **summarize("peer", runs["peer"]),
    }


def time_loading(scratch: Path, repeats: int, scale: float = 1) -> Entry:
    """A whole `trainer score` of no detections, which builds a CocoDataset and does little else."""
    images, objects = (round(scale * count) for count in TRAIN)
    truth, results = scratch / "train.json", scratch / "nothing.json"
    write_annotations(truth, images, draw_objects(images, objects))
    results.write_text("[]")
    config = {
        "test_dataloader": {"dataset": {"type": "CocoDataset", "ann_file": str(truth)}},
        "test_evaluator": {"type": "VOCMetric"},
    }
    command = score_command(scratch, config, results)
    print(f"loading {objects} annotations, {truth.stat().st_size / 1e6:.0f} MB")
    return {"workload": "coco_loading", **summarize("keel", [run(command) for _ in range(repeats)])}


def summarize(side: str, runs: Sequence[Finished]) -> Entry:
    seconds = [one.seconds for one in runs]
    cpu = spread([one.cpu_seconds for one in runs], 2)
    peak = max(one.peak_mib for one in runs)
    print(f"  {side}  {spread(seconds, 2)} s, {cpu} s of CPU, peak {peak:.0f} MiB", flush=True)
    return {f"{side}_seconds": statistics.median(seconds), f"{side}_peak_mib": peak}


def benchmark(pairs: int, scale: float = 1) -> list[Entry]:
    """Prints the measurements, and returns a row for each."""
    with tempfile.TemporaryDirectory() as folder:
        rows = [time_scoring(Path(folder), kind, pairs, scale) for kind in ("bbox", "segm")]
        return [*rows, time_loading(Path(folder), pairs, scale)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3, help="interleaved pairs of runs")
    parser.add_argument("--scale", type=float, default=1, help="this share of COCO's size")
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        score_with_pycocotools(*arguments.peer)
    else:
        benchmark(arguments.pairs, arguments.scale)


if __name__ == "__main__":
    main()
