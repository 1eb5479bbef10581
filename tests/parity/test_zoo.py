"""The toolboxes' own configs, with only paths, sizes and lengths changed.

With -s, the last test prints how many configs Keel has the components for, and how many of a
sample of those train.
"""

import importlib
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import zoo
from runs import assert_same_distributions
from safetensors.torch import load_file

from peer import BUILD, build_runner, read_metrics, resolved_config

NAMES = Path(__file__).with_name("zoo.txt").read_text().split()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return zoo.generate(tmp_path_factory.mktemp("data"))


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)  # The checkpoints of all configs would take many gigabytes.


def trainer(*arguments):
    """Returns the error, if there is one."""
    command = [BUILD / "test_trainer", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode != 0 and (done.stderr[done.stderr.rfind("error:") :] or done.returncode)


@pytest.mark.parametrize("name", NAMES)
def test_it_trains_validates_resumes_and_predicts(name, data, folder):
    toolbox, file = name.split("::")
    path = zoo.configs_of(toolbox) / f"{file}.py"
    config = ["--config", path, "--cfg-options", *zoo.overrides_for(path, data)]
    assert not trainer("--work-dir", folder / "whole", *config)
    assert read_metrics(folder / "whole", "val")

    first = min((folder / "whole/checkpoints").glob("step_*"))
    assert not trainer("--work-dir", folder / "resumed", "--resume", first, *config)
    assert read_metrics(folder / "resumed", "train")
    ends = [folder / run / "checkpoints/last/model.safetensors" for run in ("whole", "resumed")]
    assert ends[0].read_bytes() == ends[1].read_bytes()

    using = ["--checkpoint", folder / "whole", "--out", folder / "found"]
    assert not trainer("predict", zoo.input_of(toolbox, data), *using)
    assert any((folder / "found").iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_it_starts_from_upstreams_distributions(name, data, folder, monkeypatch):
    toolbox, file = name.split("::")
    path = zoo.configs_of(toolbox) / f"{file}.py"
    overrides = zoo.overrides_for(path, data)
    overrides += ["model.backbone.pretrained2d=false"] if "/tsm/" in name else []
    config = resolved_config(path, overrides)
    dump = {"type": "Dump", "folder": str(folder), "gradient_steps": 0}
    hooks = f"custom_hooks={json.dumps([dump])}"
    brief = [
        "val_dataloader=null",
        "val_evaluator=null",
        "val_cfg=null",
        "default_hooks.checkpoint=null",
    ]
    assert not trainer(
        "--work-dir", folder / "keel", "--config", path, "--cfg-options", *overrides, hooks, *brief
    )

    importlib.import_module("mmpretrain.models")  # The other toolboxes take ConvNeXt from it.
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda *_: 1)  # For MMSyncBN.
    model = build_runner({key: config[key] for key in ("model", "default_scope")}, folder).model
    model.init_weights()
    # Keel computes SVTR's masks. It starts DCN's offsets at zero, as upstream does only if the
    # backbone is pretrained.
    ours, theirs = (
        {key: value for key, value in each.items() if not re.search(r"\.mask$|conv_offset", key)}
        for each in (load_file(folder / "weights.safetensors"), model.state_dict())
    )
    assert_same_distributions(ours, theirs)


def test_a_sample_of_the_configs_that_keel_has_components_for(data, folder):
    paths = [
        path
        for toolbox in ("mmdet", "mmseg", "mmpretrain")
        for path in sorted(zoo.configs_of(toolbox).rglob("*.py"))
        if "_base_" not in path.parts
    ]
    done = subprocess.run([BUILD / "survey_configs", *paths], capture_output=True, check=True)
    stages = [json.loads(line)["stage"] for line in done.stdout.splitlines()]
    known = [path for path, stage in zip(paths, stages, strict=True) if stage.startswith("buil")]
    failures = {}
    for path in random.Random(0).sample(known, 100):
        options = [*zoo.overrides_for(path, data), "default_hooks.checkpoint=null"]
        if error := trainer(
            "--work-dir", folder / path.stem, "--config", path, "--cfg-options", *options
        ):
            failures[path.name] = error
    print(json.dumps(failures, indent=2))
    print(
        f"{len(known)} of {len(paths)} are known, and {100 - len(failures)} of 100 of those train"
    )
    assert len(known) > len(paths) / 2
    assert len(failures) <= 5
