"""Runs Keel on the configs of MMCV 1.x's toolboxes."""

import importlib.util
import json
import os
import signal
import subprocess
from pathlib import Path

import yaml
from safetensors.numpy import load_file

BUILD = Path(os.environ["KEEL_BUILD"])


def configs_of(package):
    return Path(importlib.util.find_spec(package).origin).parent / ".mim/configs"


def keel(*arguments, overrides=(), cwd=None):
    options = ["--cfg-options", *overrides] if overrides else []
    command = [BUILD / "test_trainer", *arguments, *options]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def translate(config, overrides=()):
    done = keel("config", "--config", config, overrides=overrides)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)


def write_config(folder, settings):
    """A flat config, as a run of MMCV 1.x leaves beside its log."""
    path = folder / "old.py"
    path.write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return path


def samples_of(config, folder, phase="train"):
    """The fields of each sample after the translated pipeline, by its file's name.

    The files must be named by numbers, which seed their pipelines as KeelRandom is seeded.
    """
    translated = translate(config)
    dataset = translated[f"{phase}_dataloader"]["dataset"]
    dump = {"type": "DumpSample", "folder": str(folder / "dump")}
    dataset["pipeline"] = [{"type": "SeedByName"}, *dataset["pipeline"], dump]
    path = folder / "translated.json"
    settings = {"default_scope": translated["default_scope"]}
    path.write_text(json.dumps(settings | {"train_dataloader": {"dataset": dataset}}))
    done = keel("check", "--config", path, "--work-dir", folder)
    assert (folder / "dump").exists(), done.stderr
    samples = {file.stem: load_file(file) for file in (folder / "dump").iterdir()}
    assert samples, done.stdout + done.stderr
    return samples, translated["model"]["data_preprocessor"]


def train_kill_and_resume(config, overrides, folder, kill_at):
    """Expects a run that is killed after a step to end as an unbroken one. Gives its scores."""
    kill = f"default_hooks.kill={{type: KillOnce, step: {kill_at}, armed_by: armed}}"

    def train(run, *flags):
        arguments = ["--config", config, "--work-dir", run, "--seed", "0", *flags]
        return keel(*arguments, overrides=[*overrides, kill], cwd=folder)

    whole = train("whole")
    assert whole.returncode == 0, whole.stdout + whole.stderr
    (folder / "armed").touch()
    assert train("killed").returncode == -signal.SIGKILL
    resumed = train("killed", "--resume")
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert "Resuming" in resumed.stdout + resumed.stderr

    weights = "checkpoints/last/model.safetensors"
    assert (folder / "whole" / weights).read_bytes() == (folder / "killed" / weights).read_bytes()
    lines = map(json.loads, (folder / "killed/metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["phase"] == "val"][-1]
