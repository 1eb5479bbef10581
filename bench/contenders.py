"""The benchmark's comparisons, and the commands that run each side of them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Contender, torchrun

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
    #: The side of the real-time detectors' images, and their batch.
    mosaic: tuple[int, int]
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
        "cpu", "bf16" if CPU_HAS_BF16 else "fp32", 1, 3, 12, 16, [448, 336], (320, 8), 160, 2, 1, 24
    ),
    "cuda": Device(
        "cuda",
        "bf16",
        max(1, CPUS * 3 // 4),
        40,
        100,
        128,
        [1333, 800],
        (640, 32),
        None,
        16,
        12,
        192,
    ),
}


@dataclass(frozen=True)
class Comparison:
    workload: str
    peer: str
    processes: int = 1
    #: Whether Keel keeps the precision of its shipped configs against a peer in float32.
    as_shipped: bool = False


DETECTORS = ("retinanet", "faster_rcnn")
REAL_TIME = ("rtmdet", "yolox")
OTHER_DETECTORS = ("mask_rcnn", "dino", *REAL_TIME)
SEGMENTORS = ("pspnet", "beit")
CLASSIFIERS = ("swin", "convnext", "vit")
#: The workloads beside the headline's that have a stock and a tuned peer.
OTHERS = (*OTHER_DETECTORS, *CLASSIFIERS, "deeplabv3plus", "segformer", "mvxnet")
#: The workloads that are also compared as they are shipped, in bf16 against stock float32.
HEADLINE = ("resnet50", *DETECTORS, *SEGMENTORS, "dbnet", "crnn", "csn")
PEERS: tuple[str, ...] = ("stock", "tuned", "compiled")
#: Every model, with its peers. No toolbox has the two-stream model.
WORKLOADS = dict.fromkeys((*HEADLINE, *OTHERS), PEERS) | {"two_stream": PEERS[1:]}
COMPARISONS = {
    "stock": Comparison("resnet50", "stock"),
    "tuned": Comparison("resnet50", "tuned"),
    "shipped": Comparison("resnet50", "stock", as_shipped=True),
    "compiled": Comparison("resnet50", "compiled"),
    "ddp": Comparison("resnet50", "stock", processes=2),
    **{
        f"{workload}-{peer}": Comparison(workload, peer)
        for workload, peers in WORKLOADS.items()
        for peer in peers
        if workload != "resnet50"
    },
    **{f"{name}-shipped": Comparison(name, "stock", as_shipped=True) for name in HEADLINE[1:]},
}


def classifies(workload: str) -> bool:
    return workload in ("resnet50", *CLASSIFIERS)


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
        """Keel's, and that of every peer but the stock one."""
        is_stock = self.case.peer == "stock" and not self.case.as_shipped
        return "fp32" if is_stock else self.device.fastest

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
    path = setup.scratch / f"{setup.case.workload}-{setup.case.peer}.yaml"
    with path.open("w") as file:
        command = [TRAINER, "config", "--config", setup.config, "--cfg-options", *setup.overrides]
        subprocess.run(command, check=True, stdout=file)
    own_scripts = {"resnet50": "tuned.py", "two_stream": "two_stream.py"}
    name = own_scripts.get(setup.case.workload, "tuned_toolbox.py")
    script = [str(HERE / name), str(path), setup.precision, setup.device.name]
    script += ["compile"] if setup.case.peer == "compiled" else []
    environment = CACHING_MALLOC if setup.device.name == "cpu" else {}
    return Contender([sys.executable, *script], "step done", environment)


def set_up(case: Comparison, device: Device, scratch: Path, overrides: list[str]) -> Setup:
    own = [f"train_dataloader.num_workers={device.workers}"]
    if case.workload == "resnet50":
        own += [f"train_dataloader.batch_size={device.classifier_batch // case.processes}"]
    elif case.workload in CLASSIFIERS:
        own += [f"train_dataloader.batch_size={device.classifier_batch // 2}"]
    elif case.workload in (*DETECTORS, *OTHER_DETECTORS):
        own += [f"metainfo.classes={json.dumps([f'class_{i}' for i in range(80)])}"]
        if case.workload in REAL_TIME:
            side, batch = device.mosaic
            own += [f"scale={[side] * 2}", f"train_dataloader.batch_size={batch}"]
            own += [f"border={[-side // 2] * 2}"] if case.workload == "yolox" else []
        else:
            own += [f"scale={device.detector_scale}"]
    elif case.workload in (*SEGMENTORS, "deeplabv3plus") and (crop := device.segmentor_crop):
        own += [f"crop={[crop, crop]}", f"scale={[4 * crop, crop]}"]
    elif case.workload == "dbnet":
        own += [f"train_dataloader.batch_size={device.dbnet_batch}"]
    elif case.workload == "csn":
        own += [f"train_dataloader.batch_size={device.csn_batch}"]
    elif case.workload == "two_stream":
        own += [f"max_frames={device.sign_frames}"]
    if case.peer != "stock" and device.name == "cuda":
        own += ["env_cfg.cudnn_benchmark=true"]
    return Setup(case, device, scratch, [*overrides, *own])


if __name__ == "__main__":  # For the GPU kit: the comparisons of each workload.
    listing: dict[str, list[str]] = {}
    for part, comparison in COMPARISONS.items():
        if comparison.processes == 1:
            listing.setdefault(comparison.workload, []).append(part)
    print(json.dumps(listing))
