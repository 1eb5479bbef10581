import os
import subprocess
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--run",
        nargs=2,
        action="append",
        default=[],
        type=Path,
        metavar=("CHECKPOINT", "IMAGES"),
        help="compare this trained model's ONNX file too, on that folder's first images",
    )


def pytest_generate_tests(metafunc):
    if "own_run" in metafunc.fixturenames:
        runs = metafunc.config.getoption("run")
        metafunc.parametrize("own_run", runs, ids=[str(run[0]) for run in runs])


@pytest.fixture
def trainer(tmp_path):
    def run(*arguments):
        command = [Path(os.environ["KEEL_BUILD"], "trainer"), *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
