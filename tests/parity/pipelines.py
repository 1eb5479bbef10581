"""Sends a dataset through Keel's pipeline, without a model."""

import json
import subprocess

from safetensors.numpy import load_file

from peer import BUILD


def load_samples(dataset, scope, folder):
    """The fields of each sample that gets through, by its file's name, and the check's report."""
    dump = {"type": "DumpSample", "folder": str(folder / "dump")}
    dataset = dataset | {"pipeline": [*dataset["pipeline"], dump]}
    path = folder / "config.json"
    path.write_text(json.dumps({"default_scope": scope, "train_dataloader": {"dataset": dataset}}))
    done = subprocess.run(
        [BUILD / "test_trainer", "check", "--config", path, "--work-dir", folder],
        capture_output=True,
        text=True,
        check=False,
    )
    # The libraries must print nothing of their own.
    assert done.returncode == 0 or done.stderr.startswith("error: a run would fail"), done.stderr
    assert done.returncode != 0 or done.stderr == ""
    samples = {file.stem: load_file(file) for file in (folder / "dump").iterdir()}
    return samples, (folder / "check/report.txt").read_text()
