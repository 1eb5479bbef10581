import subprocess
from pathlib import Path

import pytest
from runs import assert_same_tensors, run_keel
from safetensors.torch import load_file

from measure import torchrun


@pytest.mark.parametrize("norm", ["BN", "SyncBN"])
@pytest.mark.parametrize("processes", [2, 4])
def test_gradients_are_those_of_pytorchs_ddp(config, tmp_path, norm, processes):
    config["model"]["backbone"]["norm_cfg"] = {"type": norm}
    config["train_cfg"] = {"by_epoch": False, "max_iters": 1}
    ours = run_keel(config, tmp_path, flags=["--nproc", str(processes)])
    subprocess.run([*torchrun(processes), Path(__file__).with_name("ddp.py"), tmp_path], check=True)
    assert_same_tensors(ours.gradients, load_file(tmp_path / "ddp.safetensors"), 1e-9)


def test_torchrun_starts_a_job_and_restarts_it(config, tmp_path):
    fault = {"kind": "signal", "signal": "KILL", "steps": 5, "rank": 1}
    fault["armed_by"] = str(tmp_path / "armed")
    config["model"] = {"type": "Saboteur", "net": config["model"], "fault": fault}
    config["log_level"] = "INFO"
    for name in ("own", "torchrun"):
        (tmp_path / name).mkdir()
    own = run_keel(config, tmp_path / "own", flags=["--nproc", "2"])

    (tmp_path / "armed").touch()
    launcher = [*torchrun(2), "--max-restarts=1", "--no-python"]
    launched = run_keel(config, tmp_path / "torchrun", launcher=launcher)
    assert "Resuming from" in (tmp_path / "torchrun/keel/train.log").read_text()
    assert launched.series("loss") == own.series("loss")
    assert_same_tensors(launched.weights, own.weights, 0)
