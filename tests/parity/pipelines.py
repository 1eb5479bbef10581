"""Sends a dataset through Keel's pipeline, without a model."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

BUILD = Path(os.environ["KEEL_BUILD"])


class KeelRandom:
    """NumPy's functions, over the stream of runtime/core/random.cpp."""

    FUNCTIONS = (
        "uniform",
        "random_sample",
        "rand",
        "randint",
        "choice",
        "permutation",
        "normal",
        "beta",
    )

    def __init__(self, seed):
        self.counter = seed

    def replace_numpys(self, monkeypatch):
        for name in self.FUNCTIONS:
            monkeypatch.setattr(np.random, name, getattr(self, name))

    def bits(self):
        x = self.counter = (self.counter + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    def uniform(self, low=0.0, high=1.0, size=None):
        if size:
            return np.reshape([self.uniform(low, high) for _ in range(np.prod(size))], size)
        return low + (high - low) * (self.bits() >> 11) / 2**53

    random_sample = uniform

    def rand(self, count=None):
        return np.array([self.uniform() for _ in range(count)]) if count else self.uniform()

    def normal(self, mean=0.0, deviation=1.0, size=None):
        if size:
            draws = np.reshape([self.normal() for _ in range(math.prod(size))], size)
            return draws * deviation + mean
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return mean + deviation * radius * math.cos(2 * math.pi * self.uniform())

    def gamma(self, shape):
        d = shape + 2 / 3
        while True:
            z = self.normal()
            v = (1 + z / math.sqrt(9 * d)) ** 3
            if v > 0 and math.log(1 - self.uniform()) < z * z / 2 + d * (1 - v + math.log(v)):
                return d * v * (1 - self.uniform()) ** (1 / shape)

    def beta(self, a, b):
        x = self.gamma(a)
        return x / (x + self.gamma(b))

    def randint(self, low, high=None, size=None):
        if size:
            return np.array([self.randint(low, high) for _ in range(size)])
        low, high = (0, int(low)) if high is None else (int(low), int(high))
        return low + self.bits() % (high - low)

    def choice(self, items, p=None, size=None):
        if size:
            return np.array([self.choice(items, p) for _ in range(size)])
        if p is None:
            return items[self.randint(len(items))]
        return items[np.searchsorted(np.cumsum(p), self.uniform(), side="right")]

    def permutation(self, count):
        order = list(range(count))
        for i in range(count - 1, 0, -1):
            j = self.randint(i + 1)
            order[i], order[j] = order[j], order[i]
        return order


def step(name, **options):
    return {"type": name, **options}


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
