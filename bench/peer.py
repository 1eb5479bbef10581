"""Runs a Keel config in MMEngine. The benchmark and the parity tests share it.

As a program: peer.py CONFIG WORK_DIR [KEY=VALUE ...] trains the config and prints the last metrics.
"""

import importlib.util
import json
import os
import subprocess
import sys
import uuid
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmcv
import torch
import yaml
from mmengine.config import Config
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner

# MMPreTrain refuses MMCV 2.2.0 by its number alone.
mmcv.__version__ = "2.1.0"
warnings.filterwarnings("ignore")
if not importlib.util.find_spec("mmcv._ext"):
    importlib.import_module("mmcv_stand_in")

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KEEL_BUILD", ROOT / "build" / "cpu"))
TRAINER = BUILD / "trainer"
TUPLES = {"scale", "crop_size", "img_size", "size", "area_range", "aspect_ratio_range", "topk"}
TUPLES |= {"img_scale", "order", "dilations", "branch_channels", "input_size"}


def resolved_config(path: Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The config as `trainer config` prints it, with its bases merged and variables expanded."""
    command = [str(TRAINER), "config", "--config", str(path)]
    if overrides:
        command += ["--cfg-options", *overrides]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    config: dict[str, Any] = yaml.safe_load(text)
    return config


class CpuDistributedRunner(Runner):
    """MMEngine's own wrapping asks for a GPU. This is the same without one."""

    def wrap_model(self, _settings: object, model: torch.nn.Module) -> torch.nn.Module:
        return MMDistributedDataParallel(module=model, broadcast_buffers=False)


def with_tuples(value: Any, key: str = "") -> Any:
    """YAML has no tuples, and the toolboxes refuse lists for some keys."""
    if isinstance(value, dict):
        own = {name: with_tuples(item, name) for name, item in value.items()}
        return own | {"in_channels": tuple(own["in_channels"])} if own.get("type") == "JPU" else own
    if isinstance(value, list):
        if key == "scale" and isinstance(value[0], list):
            return [tuple(size) for size in value]
        return tuple(value) if key in TUPLES else [with_tuples(item) for item in value]
    return value


def build_runner(config: dict[str, Any], work_dir: Path) -> Runner:
    """MMEngine's runner, with the default that MMPreTrain's own training script adds."""
    settings = Config(with_tuples(config))
    settings.work_dir = str(work_dir)
    # Runners that start within a second would otherwise share a name, and with it their scope.
    settings.experiment_name = uuid.uuid4().hex
    if settings.get("default_scope") == "mmocr":
        importlib.import_module("ocr_peer").write_dictionary(settings.model, work_dir)
    if settings.get("default_scope") == "mmaction":
        importlib.import_module("video_peer")
    if settings.get("default_scope") == "mmdet3d":
        importlib.import_module("lidar_peer")
    for name in ("train_dataloader", "val_dataloader", "test_dataloader"):
        if settings.get(name) and settings.get("default_scope") == "mmpretrain":
            settings[name].setdefault("collate_fn", {"type": "default_collate"})
    if "WORLD_SIZE" not in os.environ:
        return Runner.from_cfg(settings)
    torch.distributed.init_process_group("gloo")
    settings.launcher = "pytorch"
    return CpuDistributedRunner.from_cfg(settings)


def read_metrics(work_dir: Path, phase: str) -> list[dict[str, Any]]:
    """The lines of one phase in the metrics.jsonl of a run of Keel."""
    lines = (work_dir / "metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["phase"] == phase]


def main(config: str, work_dir: str, *overrides: str) -> None:
    runner = build_runner(resolved_config(Path(config), overrides), Path(work_dir))
    runner.train()
    print(json.dumps(runner.val(), default=float))


if __name__ == "__main__":
    main(*sys.argv[1:])
