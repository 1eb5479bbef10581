"""Times `trainer predict` beside MMDetection's inferencer, as whole processes on generated images.

As a program, it is that peer: predicting.py CONFIG WEIGHTS IMAGES OUT BATCH_SIZE
"""

import json
import shutil
import subprocess
import sys
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from contenders import CACHING_MALLOC, TRAINER, Setup
from measure import Contender, Measurement, interleave, measure, report

MARKER = "predicted"
#: The recipe's 30,000 would all pass with these weights, and the peer's NMS is slow on so many.
CANDIDATES = "model.test_cfg.nms_pre=1000"
SIDE = 640
PIPELINE = [
    {"type": "LoadImageFromFile"},
    {"type": "Resize", "scale": [SIDE, SIDE], "keep_ratio": True},
    {"type": "Pad", "size": [SIDE, SIDE], "pad_val": {"img": 114}},
    {"type": "PackDetInputs"},
]


def prepare_model(setup: Setup, folder: Path, testing: list[str]) -> tuple[Path, Path]:
    """A few steps of training give BatchNorm its statistics. Returns the config and the weights."""

    def trainer(*arguments: str | Path) -> str:
        return subprocess.run(
            [TRAINER, *arguments], check=True, capture_output=True, text=True
        ).stdout

    options = ["--config", setup.config, "--cfg-options", *setup.overrides, "steps=6"]
    trainer(
        "--work-dir", folder / "run", *options, "default_hooks.checkpoint={type: CheckpointHook}"
    )
    config, weights = folder / "model.yaml", folder / "model.pth"
    config.write_text(trainer("config", *options, *testing))
    trainer("export", "--checkpoint", folder / "run", "--out", weights)
    return config, weights


def benchmark(setup: Setup, generated: Path, count: int, pairs: int) -> list[dict[str, Any]]:
    folder = setup.scratch / "predicting"
    images = folder / "images"
    images.mkdir(parents=True)
    for number, source in zip(range(count), cycle(sorted(generated.glob("*/*.jpg"))), strict=False):
        shutil.copy(source, images / f"{number}.jpg")
    loader = {"dataset": {"type": "CocoDataset", "pipeline": PIPELINE}}
    testing = [CANDIDATES, f"test_dataloader={json.dumps(loader)}"]
    config, weights = map(str, prepare_model(setup, folder, testing))

    own = [TRAINER, "predict", str(images), "--config", config, "--checkpoint", weights]
    own += ["--out", str(folder / "keel"), "--min-score", "0", "--no-pictures"]
    peer = [sys.executable, __file__, config, weights, str(images), str(folder / "peer")]
    contenders = {
        "keel": Contender(own, '"detections"'),
        "stock": Contender([*peer, "1"], MARKER),
        "tuned": Contender([*peer, "4"], MARKER, CACHING_MALLOC),
    }
    runs = interleave({name: partial(measure, one, 1) for name, one in contenders.items()}, pairs)

    def seconds(run: Measurement) -> float:
        return run.first_step + sum(run.steps)

    def memory_growth(run: Measurement) -> float:
        fifth = count // 5
        return max(run.resident_mib[-fifth:]) / max(run.resident_mib[fifth : 2 * fifth])

    rows = [report("predict, Keel's images a second", [count / seconds(r) for r in runs["keel"]])]
    for name in ("stock", "tuned"):
        ratios = [seconds(a) / seconds(b) for a, b in zip(runs[name], runs["keel"], strict=True)]
        rows.append(report(f"predict, speed-up over the {name} inferencer", ratios))
    for name, own_runs in runs.items():
        rows.append(report(f"predict, {name}'s peak MiB", [run.peak_mib for run in own_runs], 0))
    growth = [memory_growth(run) for run in runs["keel"]]
    return [*rows, report("predict, Keel's memory in the last fifth over the second", growth)]


def infer(config: str, weights: str, images: str, out: str, batch_size: str) -> None:
    from peer import with_tuples  # It comes first, since it lets MMDetection be imported.

    # isort: split
    import torch
    import yaml
    from mmdet.apis import DetInferencer
    from mmengine.config import Config

    class Inferencer(DetInferencer):
        def pred2dict(self, *arguments: Any, **options: Any) -> Any:
            written = super().pred2dict(*arguments, **options)
            print(MARKER, flush=True)
            return written

    settings = Config(with_tuples(yaml.safe_load(Path(config).read_text())))
    settings.visualizer = {"type": "DetLocalVisualizer"}
    inferencer = Inferencer(settings, weights, device="cpu", show_progress=False)
    if int(batch_size) > 1:
        inferencer.model.to(memory_format=torch.channels_last)
    inferencer(images, int(batch_size), out_dir=out, no_save_vis=True, no_save_pred=False)


if __name__ == "__main__":
    infer(*sys.argv[1:])
