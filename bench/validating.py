"""Times validation beside MMEngine's loop, with the same weights: loading, model and metric.

As a program, it is that peer: validating.py CONFIG WEIGHTS stock|tuned|compiled bf16|fp32
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from contenders import CACHING_MALLOC, SEGMENTORS, TRAINER, Setup, classifies
from measure import Contender, interleave, measure, report
from predicting import CANDIDATES, prepare_model

WORKLOADS = ("resnet50", "swin", "retinanet", "rtmdet", "pspnet", "segformer")
LOAD = {"type": "LoadImageFromFile"}
RESIZE = {"type": "Resize", "scale": "${scale}", "keep_ratio": True}


def test_settings(setup: Setup, batches: int) -> list[str]:
    """The training images, in the pipeline and batches that the recipe validates with."""
    workload = setup.case.workload
    dataset: dict[str, Any]
    batch, own = 1, []
    if classifies(workload):
        batch, metric = setup.device.classifier_batch, {"type": "Accuracy"}
        dataset = {"type": "CustomDataset", "pipeline": "${test_pipeline}"}
        dataset |= {"ann_file": "${train_dataloader.dataset.ann_file}"}
    elif workload in (*SEGMENTORS, "segformer"):
        metric = {"type": "IoUMetric"}
        steps = [LOAD, RESIZE, {"type": "LoadAnnotations"}, {"type": "PackSegInputs"}]
        dataset = {"type": "ADE20KDataset", "pipeline": steps}
        dataset |= {"data_prefix": "${train_dataloader.dataset.data_prefix}"}
    else:
        metric, own = {"type": "CocoMetric", "ann_file": "${data_root}/boxes.json"}, [CANDIDATES]
        steps = [LOAD, RESIZE, {"type": "PackDetInputs"}]
        dataset = {"type": "CocoDataset", "pipeline": steps, "test_mode": True}
        dataset |= {"ann_file": "boxes.json", "data_prefix": {"img": ""}, "metainfo": "${metainfo}"}
    loader = {
        "batch_size": batch,
        "num_workers": setup.device.workers,
        "sampler": {"type": "DefaultSampler", "shuffle": False},
        "dataset": dataset | {"data_root": "${data_root}", "indices": batch * batches},
    }
    settings = {"test_dataloader": loader, "test_evaluator": metric, "test_cfg": {}}
    return [*own, *(f"{key}={json.dumps(value)}" for key, value in settings.items())]


def benchmark(setup: Setup, peers: list[str], pairs: int) -> list[dict[str, Any]]:
    workload = setup.case.workload
    folder = setup.scratch / f"validating_{workload}"
    folder.mkdir()
    batches = 12 if classifies(workload) else 32
    config, weights = map(str, prepare_model(setup, folder, test_settings(setup, batches)))
    own = [TRAINER, "test", "--config", config, "--checkpoint", weights]
    own += ["--work-dir", str(folder / "keel")]
    contenders = {
        "keel": Contender(
            [*own, "--cfg-options", f"runtime.precision={setup.precision}"], "(test) ["
        )
    }
    for peer in peers:
        if peer != "stock" or setup.precision == "fp32":
            command = [sys.executable, __file__, config, weights, peer, setup.precision]
            contenders[peer] = Contender(
                command, "batch done", CACHING_MALLOC if peer != "stock" else {}
            )
    warm_up = setup.device.warm_up
    runs = interleave(
        {name: partial(measure, one, warm_up) for name, one in contenders.items()}, pairs
    )
    rows = []
    for peer in list(runs)[1:]:
        ratios = [a.seconds / b.seconds for a, b in zip(runs[peer], runs["keel"], strict=True)]
        row = report(f"{workload}, validation's speed-up over the {peer} peer", ratios)
        rows.append(row | {"target": "validation", "model": workload})
    return rows


def validate(path: str, weights: str, peer: str, precision: str) -> None:
    from peer import build_runner  # It comes first, since it lets the toolboxes be imported.

    # isort: split
    import torch
    import yaml
    from mmcv.cnn import fuse_conv_bn
    from mmengine.hooks import Hook

    from tuned_toolbox import tune

    class AnnounceBatch(Hook):
        def after_test_iter(self, *_: object, **__: object) -> None:
            print("batch done", flush=True)

    config = yaml.safe_load(Path(path).read_text())
    with tempfile.TemporaryDirectory() as folder:
        runner = build_runner(config, Path(folder))
        runner.register_hook(AnnounceBatch(), "LOWEST")
        runner.model.load_state_dict(torch.load(weights)["state_dict"])
        if peer != "stock":
            for name, part in runner.model.eval().named_children():
                if name != "bbox_head":  # RTMDet's shares a convolution between several norms.
                    fuse_conv_bn(part)
            tune(
                runner.model, config["default_scope"], precision, "cpu", compiles=peer == "compiled"
            )
        runner.test()


if __name__ == "__main__":
    validate(*sys.argv[1:])
