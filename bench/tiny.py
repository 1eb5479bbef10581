"""Prints the seconds that a step of a tiny model takes in MMEngine's runner, with its default
hooks, and in a bare loop. tiny.cpp is the same in Keel.

tiny.py WORK_DIR
"""

import json
import sys
import time

import torch
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.runner import Runner
from torch.utils.data import DataLoader, TensorDataset

UNTIMED, TIMED = 200, 3000


class Tiny(BaseModel):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(4, 2)

    def forward(self, x: torch.Tensor, labels: torch.Tensor, **_: str) -> dict[str, torch.Tensor]:
        return {"loss_own": torch.nn.functional.cross_entropy(self.linear(x), labels)}


class Clock(Hook):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def after_train_iter(self, *_: object, **__: object) -> None:
        self.ends.append(time.perf_counter())

    def seconds_a_step(self) -> float:
        return (self.ends[UNTIMED + TIMED - 1] - self.ends[UNTIMED - 1]) / TIMED


def points(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(count, 4), torch.randint(2, (count,))


def time_runner(work_dir: str) -> float:
    clock = Clock()
    Runner(
        Tiny(),
        work_dir,
        train_dataloader=DataLoader(TensorDataset(*points(8000)), batch_size=2, shuffle=True),
        optim_wrapper={"optimizer": {"type": "SGD", "lr": 0.01}},
        train_cfg={"by_epoch": True, "max_epochs": 1},
        custom_hooks=[clock],
    ).train()
    return clock.seconds_a_step()


def time_bare_loop() -> float:
    model, batch, clock = Tiny(), points(2), Clock()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(UNTIMED + TIMED):
        model(*batch)["loss_own"].backward()
        optimizer.step()
        optimizer.zero_grad()
        clock.after_train_iter()
    return clock.seconds_a_step()


if __name__ == "__main__":
    print(json.dumps({"runner": time_runner(sys.argv[1]), "bare": time_bare_loop()}))
