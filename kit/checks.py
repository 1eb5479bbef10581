"""What the kit checks. On the device `sim` it rehearses the same on the CPU."""

import json
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from report import Failed, Report, Unavailable

Checks = Iterator[tuple[str, Callable[[], None]]]


@dataclass(frozen=True)
class Kit:
    #: The folders with the configs and the fixtures, and with the programs.
    source: Path
    build: Path
    scratch: Path
    device: str
    report: Report

    @property
    def is_rehearsal(self) -> bool:
        return self.device == "sim"

    def trainer(self, *arguments: str | Path, status: int = 0) -> str:
        program = self.build / "test_trainer"
        return self.report.run([program, *arguments, "--device", self.device], self.scratch, status)

    def gtest(self, program: str, pattern: str, *wrapper: str) -> None:
        command = [*wrapper, str(self.build / program), f"--gtest_filter={pattern}"]
        output = self.report.run(command, self.scratch)
        if "[  SKIPPED ]" in output or not re.search(r"PASSED +\] [1-9]", output):
            raise Failed("tests were skipped")

    @property
    def kernel_tests(self) -> str:
        on_each_device = "*/cpu" if self.is_rehearsal else "*/cuda"
        return f"{on_each_device}:FusedBatchNorm.For*:FusedBatchNorm.Keeps*:Dropout.*"


def machine(kit: Kit) -> Checks:
    def doctor() -> None:
        kit.trainer("doctor")

    yield "doctor", doctor


def tests(kit: Kit) -> Checks:
    yield "kernels", partial(kit.gtest, "unit_tests", kit.kernel_tests)
    for suite in ("Accelerator", "Graphs"):
        yield suite, partial(kit.gtest, "end_to_end_tests", f"Device/{suite}.*/{kit.device}")
    there = "OnTheSimulator" if kit.is_rehearsal else "OnAGpu"
    yield "every model", partial(kit.gtest, "end_to_end_tests", f"*.Runs{there}AsOnTheCpu/*")
    # These take the device that a user's run would.
    demos = "Shipped/Demo.*" + ("/text_detection" if kit.is_rehearsal else "")
    yield "the demos learn", partial(kit.gtest, "end_to_end_tests", demos)


def sanitizer(kit: Kit) -> Checks:
    def sanitize(tool: str) -> None:
        wrapper = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        wrapper += ["--kernel-name", "kns=keel"]
        if kit.is_rehearsal:
            wrapper = []
        elif not shutil.which(wrapper[0]):
            raise Unavailable("compute-sanitizer is not on the PATH")
        # Without the cache, a kernel that leaves its tensor leaves its allocation too.
        uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
        kit.gtest("unit_tests", kit.kernel_tests, *uncached, *wrapper)

    for tool in ("memcheck",) if kit.is_rehearsal else ("memcheck", "racecheck", "synccheck"):
        yield f"kernels under {tool}", partial(sanitize, tool)


def resume_exactly(kit: Kit, demo: Path) -> None:
    task = demo.parent.name
    armed = kit.scratch / f"{task}.armed"
    options = ["train_cfg.max_epochs=1", "train_dataloader.batch_size=2"]
    options += ["train_dataloader.dataset.size=24", "val_dataloader.dataset.size=8"]
    options += ["default_hooks.checkpoint={by_epoch: false, interval: 3}"]
    options += [f"custom_hooks=[{{type: KillOnce, step: 8, armed_by: {armed.name}}}]"]

    def train(run: str, status: int = 0) -> str:
        flags = ["--work-dir", f"{task}_{run}", "--resume", "--deterministic", "--amp"]
        flags += ["--seed", "1", "--cfg-options", *options]
        return kit.trainer("--config", demo, *flags, status=status)

    def state_of(run: str) -> dict[str, bytes]:
        files = (kit.scratch / f"{task}_{run}/checkpoints/last").glob("*.safetensors")
        return {file.name: file.read_bytes() for file in files}

    if "takes its place" in train("unbroken"):
        raise Failed("one of Keel's kernels failed its trial")
    armed.touch()
    train("killed", -signal.SIGKILL)
    if "Resuming from" not in train("killed"):
        raise Failed("the killed run left no checkpoint")
    if not state_of("unbroken") or state_of("killed") != state_of("unbroken"):
        raise Failed("the resumed run ends with other bytes than the unbroken one")


def demos(kit: Kit) -> Checks:
    for demo in sorted(kit.source.glob("configs/*/demo.yaml")):
        yield f"{demo.parent.name} resumes exactly", partial(resume_exactly, kit, demo)


def nccl(kit: Kit) -> Checks:
    pattern = f"Device/TwoAccelerators.*/{kit.device}"
    yield "two ranks", partial(kit.gtest, "end_to_end_tests", pattern)


def speed(kit: Kit) -> Checks:
    def bench(parts: list[str]) -> None:
        size = ["--pairs", "1", "--steps", "4"] if kit.is_rehearsal else ["--pairs", "3"]
        device = ["--device", "cpu" if kit.is_rehearsal else kit.device]
        only = [f"--only={part}" for part in parts]
        program = [sys.executable, str(kit.source / "bench/run.py")]
        try:
            kit.report.run([*program, *device, *size, *only], kit.scratch)
        except Failed:
            if absent := re.search(r"No module named ('[\w.]+')", kit.report.details[-1]):
                raise Unavailable(f"a peer needs {absent[1]}") from None
            raise

    def profile() -> None:
        batch = 2 if kit.is_rehearsal else 128
        data = f"{{_delete_: true, type: GeneratedShapes, size: {8 * batch}, image_size: 224}}"
        options = [f"train_dataloader.dataset={data}", f"train_dataloader.batch_size={batch}"]
        options += ["model.head.num_classes=5", f"steps={3 if kit.is_rehearsal else 30}"]
        wait = 1 if kit.is_rehearsal else 20
        schedule = f"{{wait: {wait}, active: 2}}"
        options += [f"default_hooks.profiler={{type: ProfilerHook, schedule: {schedule}}}"]
        options += [] if kit.is_rehearsal else ["runtime.precision=bf16"]
        config = kit.source / "bench/resnet50.yaml"
        kit.trainer("--config", config, "--work-dir", "profile", "--cfg-options", *options)

    yield "ResNet-50's profile", profile
    listing = subprocess.check_output([sys.executable, kit.source / "bench/contenders.py"])
    for name, parts in list(json.loads(listing).items())[: 2 if kit.is_rehearsal else None]:
        compiled = [part for part in parts if part.endswith("compiled")]
        eager = [part for part in parts if part.endswith(("tuned", "shipped"))]
        yield f"{name} beside tuned PyTorch and MMEngine", partial(bench, eager)
        if compiled and not kit.is_rehearsal:
            yield f"{name} beside torch.compile", partial(bench, compiled)


PARTS = {part.__name__: part for part in (machine, tests, sanitizer, demos, nccl, speed)}
