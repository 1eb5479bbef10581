import numpy as np
import pytest
from PIL import Image

import peer  # noqa: F401 (it lets the toolboxes be imported)


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write the goldens' numbers anew")


@pytest.fixture(autouse=True)
def stay_on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A list file of 40 generated pictures in 4 classes, each class with a tint of its own."""
    folder = tmp_path_factory.mktemp("images")
    random = np.random.default_rng(0)
    tints = random.uniform(60, 190, (4, 3))
    lines = []
    for number, label in enumerate(random.permutation(40) % 4):
        pixels = np.clip(tints[label] + random.normal(0, 50, (12, 12, 3)), 0, 255).astype(np.uint8)
        Image.fromarray(pixels).resize((64, 64)).save(folder / f"{number}.png")
        lines.append(f"{number}.png {label}\n")
    (folder / "list.txt").write_text("".join(lines))
    return folder


@pytest.fixture
def config(images):
    """A config that both runtimes train without a random choice: 5 steps an epoch."""
    loader = {
        "batch_size": 8,
        "num_workers": 0,
        "sampler": {"type": "DefaultSampler", "shuffle": False},
        "dataset": {
            "type": "CustomDataset",
            "data_root": str(images),
            "ann_file": "list.txt",
            "pipeline": [{"type": "LoadImageFromFile"}, {"type": "PackInputs"}],
        },
    }
    return {
        "default_scope": "mmpretrain",
        "model": {
            "type": "ImageClassifier",
            "data_preprocessor": {
                "mean": [123.7, 116.3, 103.5],
                "std": [58, 57, 59],
                "to_rgb": True,
            },
            "backbone": {
                "type": "ResNet",
                "depth": 18,
                "stem_channels": 4,
                "base_channels": 4,
                "zero_init_residual": False,
            },
            "neck": {"type": "GlobalAveragePooling"},
            "head": {"type": "LinearClsHead", "in_channels": 32, "num_classes": 4},
        },
        "train_dataloader": loader,
        "val_dataloader": loader,
        "val_evaluator": {"type": "Accuracy", "topk": [1, 2]},
        "val_cfg": {},
        "optim_wrapper": {"optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9}},
        "train_cfg": {"by_epoch": True, "max_epochs": 4, "val_interval": 4},
        "default_hooks": {"logger": {"type": "LoggerHook", "interval": 1}},
        "log_processor": {"window_size": 1},
        "log_level": "WARNING",
        "randomness": {"seed": 0},
    }
