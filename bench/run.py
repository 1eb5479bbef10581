"""Times whole training steps of Keel beside its Python peers, and writes build/bench.json."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import clips
import coco
import images
import kitti
from measure import Contender, interleave, spread, torchrun

ROOT = Path(__file__).resolve().parent.parent
HERE = ROOT / "bench"
BUILD = Path(os.environ.get("KEEL_BUILD", ROOT / "build" / "cpu"))
TRAINER = str(BUILD / "trainer")
CPUS = len(os.sched_getaffinity(0))

# jemalloc with huge pages that it never returns: faster here than tcmalloc or glibc's malloc.
CACHING_MALLOC = {
    "LD_PRELOAD": str(Path(sys.prefix) / "lib" / "libjemalloc.so"),
    "MALLOC_CONF": "oversize_threshold:1,background_thread:true,metadata_thp:auto,thp:always,"
    "dirty_decay_ms:-1,muzzy_decay_ms:-1",
}


@dataclass(frozen=True)
class Device:
    name: str
    #: The precision of the comparison with the tuned peer.
    fastest: str
    workers: int
    #: Steps that are not timed, and steps in all.
    warm_up: int
    steps: int
    classifier_batch: int
    #: What the detectors' images are scaled to fit.
    detector_scale: list[int]
    #: The side of the segmentors' crops, where it is not their recipe's.
    segmentor_crop: int | None
    dbnet_batch: int
    csn_batch: int
    #: The length of a sentence for the two-stream model.
    sign_frames: int


# Without the instructions, PyTorch emulates bf16 so slowly that beating it would say nothing.
CPU_HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
DEVICES = {
    "cpu": Device(
        "cpu", "bf16" if CPU_HAS_BF16 else "fp32", 1, 3, 6, 16, [448, 336], 160, 2, 1, 24
    ),
    "cuda": Device(
        "cuda", "bf16", max(1, CPUS * 3 // 4), 40, 100, 128, [1333, 800], None, 16, 12, 192
    ),
}


@dataclass(frozen=True)
class Comparison:
    workload: str
    peer: str
    processes: int = 1


DETECTORS = ("retinanet", "faster_rcnn")
SEGMENTORS = ("pspnet", "beit")
COMPARISONS = {
    "stock": Comparison("resnet50", "stock"),
    "tuned": Comparison("resnet50", "tuned"),
    "ddp": Comparison("resnet50", "stock", processes=2),
    **{
        f"{workload}-{peer}": Comparison(workload, peer)
        for workload in (*DETECTORS, *SEGMENTORS, "dbnet", "crnn", "csn", "mvxnet")
        for peer in ("stock", "tuned")
    },
    "two_stream-tuned": Comparison("two_stream", "tuned"),
}


@dataclass(frozen=True)
class Setup:
    """What both sides of one comparison are given."""

    case: Comparison
    device: Device
    scratch: Path
    overrides: list[str]

    @property
    def config(self) -> str:
        return str(HERE / f"{self.case.workload}.yaml")

    @property
    def precision(self) -> str:
        return self.device.fastest if self.case.peer == "tuned" else "fp32"

    @property
    def peer_environment(self) -> dict[str, str]:
        return {"CUDA_VISIBLE_DEVICES": ""} if self.device.name == "cpu" else {}


def keel(setup: Setup) -> Contender:
    # With no checkpoint to go on from, --resume starts afresh in the folder of the run before.
    command = [TRAINER, "--config", setup.config, "--work-dir", str(setup.scratch / "keel")]
    command += ["--resume", "--device", setup.device.name, "--nproc", str(setup.case.processes)]
    precision = f"runtime.precision={setup.precision}"
    return Contender([*command, "--cfg-options", *setup.overrides, precision], "(train)")


def stock(setup: Setup) -> Contender:
    script = [str(HERE / "stock.py"), setup.config, str(setup.scratch / "stock"), *setup.overrides]
    processes = setup.case.processes
    if processes == 1:
        return Contender([sys.executable, *script], "step done", setup.peer_environment)
    # torchrun's default of one thread each would leave cores idle on a larger machine.
    environment = {"OMP_NUM_THREADS": str(max(1, CPUS // processes)), "GLOO_SOCKET_IFNAME": "lo"}
    return Contender(
        [*torchrun(processes), *script], "step done", environment | setup.peer_environment
    )


def tuned(setup: Setup) -> Contender:
    path = setup.scratch / "config.yaml"
    with path.open("w") as file:
        command = [TRAINER, "config", "--config", setup.config, "--cfg-options", *setup.overrides]
        subprocess.run(command, check=True, stdout=file)
    own_scripts = {"resnet50": "tuned.py", "two_stream": "two_stream.py"}
    name = own_scripts.get(setup.case.workload, "tuned_toolbox.py")
    script = [str(HERE / name), str(path), setup.precision, setup.device.name]
    environment = CACHING_MALLOC if setup.device.name == "cpu" else {}
    return Contender([sys.executable, *script], "step done", environment)


def set_up(case: Comparison, device: Device, scratch: Path, overrides: list[str]) -> Setup:
    own = [f"train_dataloader.num_workers={device.workers}"]
    if case.workload == "resnet50":
        own += [f"train_dataloader.batch_size={device.classifier_batch // case.processes}"]
    elif case.workload in DETECTORS:
        names = [f"class_{i}" for i in range(80)]
        own += [f"train_dataloader.dataset.metainfo.classes={json.dumps(names)}"]
        own += [f"scale={device.detector_scale}"]
    elif case.workload in SEGMENTORS and (side := device.segmentor_crop):
        own += [f"crop={[side, side]}", f"scale={[4 * side, side]}"]
    elif case.workload == "dbnet":
        own += [f"train_dataloader.batch_size={device.dbnet_batch}"]
    elif case.workload == "csn":
        own += [f"train_dataloader.batch_size={device.csn_batch}"]
    elif case.workload == "two_stream":
        own += [f"max_frames={device.sign_frames}"]
    if case.peer == "tuned" and device.name == "cuda":
        own += ["env_cfg.cudnn_benchmark=true"]
    return Setup(case, device, scratch, [*overrides, *own])


def compare(setup: Setup, pairs: int) -> dict[str, Any]:
    case = setup.case
    peer = {"stock": stock, "tuned": tuned}[case.peer]
    results = interleave(keel(setup), peer(setup), pairs, setup.device.warm_up)
    speedups = [theirs.seconds / own.seconds for own, theirs in results]
    row: dict[str, Any] = {
        "workload": case.workload + ("_two_processes" if case.processes == 2 else ""),
        "device": setup.device.name,
        "peer": case.peer,
        "precision": setup.precision,
        "speedup": statistics.median(speedups),
        "speedups": speedups,
    }
    print(f"{row['workload']} in {setup.precision}: {spread(speedups, 2)} x the {case.peer} peer")
    for side, runs in zip(("keel", "peer"), zip(*results, strict=True), strict=True):
        times = [1000 * run.seconds for run in runs]
        peaks = [run.peak_mib for run in runs]
        row |= {f"{side}_step_ms": statistics.median(times), f"{side}_peak_mib": max(peaks)}
        print(f"  {side}  {spread(times, 1)} ms a step, peak {spread(peaks, 0)} MiB", flush=True)
    return row


def print_overheads(setup: Setup, steps: int) -> None:
    command = [str(BUILD / "overheads"), setup.config, str(steps), *setup.overrides]
    command += [f"work_dir={setup.scratch / 'saves'}"]
    command += [f"runtime={{device: cpu, precision: {setup.precision}}}"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    rounds = [json.loads(line) for line in lines[setup.device.warm_up :]]

    def figure(name: str, unit: str | None, scale: float, digits: int) -> str:
        return spread([scale * r[name] / (r[unit] if unit else 1) for r in rounds], digits)

    share = figure("guards", "step", 100, 2)
    print(f"resnet50 in {setup.precision}: the guards take {share}% of a step")
    print(f"  a save stalls training {figure('save', 'copy', 1, 2)} times as long as a bare copy")
    for name in ("guards", "save", "copy", "write"):
        print(f"  {name:7}{figure(name, None, 1000, 1)} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parts = ["coco", *COMPARISONS, "overheads"]
    cpu_only = {"coco", "ddp", "overheads"}
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--pairs", type=int, default=5, help="interleaved pairs of runs")
    parser.add_argument("--steps", type=int, help="steps a run, with the untimed first ones")
    parser.add_argument("--only", choices=parts, action="append", help="only this part")
    parser.add_argument("--data", type=Path, help="class folders of JPEGs for ResNet-50")
    arguments = parser.parse_args()
    device = DEVICES[arguments.device]
    steps = arguments.steps or device.steps
    possible = [part for part in parts if device.name == "cpu" or part not in cpu_only]
    wanted = arguments.only or possible
    if set(wanted) - set(possible):
        parser.error(f"{', '.join(sorted(cpu_only))} are measured on the CPU only")

    # It comes first, since a child's peak memory starts from its parent's.
    rows = coco.benchmark(arguments.pairs) if "coco" in wanted else []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        generated = scratch / "images"
        images.generate(generated)
        images.annotate(generated)
        images.draw_masks(generated, scratch / "masks")
        images.transcribe(generated, scratch / "pages")
        images.cut_words(generated, scratch / "words")
        if any(name.startswith("csn-") for name in wanted):
            clips.film(generated, scratch / "videos")
        if any(name.startswith("mvxnet-") for name in wanted):
            kitti.generate(scratch / "kitti", count=8)
        if "two_stream-tuned" in wanted:
            clips.sign(generated, scratch / "signs", device.sign_frames, count=steps)

        def overrides(case: Comparison) -> list[str]:
            data = arguments.data if arguments.data and case.workload == "resnet50" else generated
            return [f"steps={steps}", f"data_root={json.dumps(str(data))}"]

        rows += [
            compare(set_up(case, device, scratch, overrides(case)), arguments.pairs)
            for name, case in COMPARISONS.items()
            if name in wanted
        ]
        if rows:
            (ROOT / "build" / "bench.json").write_text(json.dumps(rows, indent=2) + "\n")
        if "overheads" in wanted:
            case = COMPARISONS["tuned"]
            print_overheads(set_up(case, device, scratch, overrides(case)), 2 * steps)


if __name__ == "__main__":
    main()
