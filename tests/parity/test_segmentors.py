"""PSPNet and BEiT against MMSegmentation, from the same weights, batches and dropped units."""

import importlib
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.interpolate
import torch
from draws import follow_dropouts, widen_operators
from PIL import Image
from pipelines import step
from runs import (
    EVERY_STEP,
    assert_same_distributions,
    assert_same_first_losses,
    assert_same_tensors,
    assert_same_training,
    run_keel,
    run_mmengine,
)
from safetensors.torch import load_file

from peer import BUILD, ROOT, build_runner, read_metrics, resolved_config

mmseg = importlib.import_module("mmseg")  # After peer, which lets it accept this MMCV.


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Generated images in 3 classes and in 2, with some pixels to ignore. Those for training are
    at most 64 pixels a side, and those for validation at least."""
    folder = tmp_path_factory.mktemp("masks")
    random = np.random.default_rng(0)
    for split, sides in (("train", (40, 65)), ("val", (64, 110))):
        for number in range(6):
            height, width = random.integers(*sides, 2)
            cells = Image.fromarray(random.choice(np.uint8([0, 0, 1, 1, 2, 2, 255]), (5, 5)))
            mask = np.array(cells.resize((width, height), Image.Resampling.NEAREST))
            pixels = random.integers(0, 130, (height, width, 3)) + mask[..., None] % 3 * 60
            two = np.where(mask == 2, 0, mask)
            for name, values in {"": pixels, "annot": mask, "two": two, "full": mask % 3}.items():
                (folder / f"{split}{name}").mkdir(exist_ok=True)
                Image.fromarray(values.astype(np.uint8)).save(
                    folder / f"{split}{name}/{number}.png"
                )
    return folder


NARROW = {
    "deeplabv3plus_r18": ["optim_wrapper.optimizer.eps=1e-3"],
    "segformer": ["warm_up=2", "optim_wrapper.optimizer.eps=1e-3"],
    "pspnet_r18": [
        "model.backbone={stem_channels: 8, base_channels: 4, zero_init_residual: false}",
        "model.decode_head={in_channels: 32, channels: 8}",
        "model.auxiliary_head={in_channels: 16, channels: 4}",
        "optim_wrapper.optimizer={_delete_: true, type: SGD, lr: 0.01, momentum: 0.9}",
    ],
    "beit_tiny": [
        "width=16",
        "warm_up=2",
        "window_stride=[24, 40]",
        "model.backbone={patch_size: 16, drop_path_rate: 0.4}",
        "model.neck.rescales=[4, 2, 1, 0.5]",
        "model.decode_head.channels=8",
        # Adam would blow up the rounding noise in gradients that are really zero.
        "optim_wrapper.optimizer={lr: 1e-3, eps: 1e-4}",
    ],
}


def small_config(model, data, *overrides):
    """Four steps of a narrow segmentor, and one validation."""
    basics = [f"data_root={data}", "classes=3", "metainfo.classes=[a, b, c]", "ignored=255"]
    basics += ["crop=[64, 64]", "steps=4", "interval=4", "norm.type=BN"]
    path = ROOT / f"configs/segmentation/{model}_camvid.yaml"
    config = resolved_config(path, [*basics, *NARROW[model], *overrides])
    for name, batch_size in (("train_dataloader", 3), ("val_dataloader", 1)):
        loader = config[name]
        loader.update(batch_size=batch_size, num_workers=0)
        loader["sampler"]["shuffle"] = False
        steps = ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs")
        loader["dataset"] |= {"img_suffix": ".png", "pipeline": [{"type": step} for step in steps]}
    return config | EVERY_STEP | {"log_processor": {"window_size": 1, "by_epoch": False}}


@pytest.fixture(autouse=True)
def wide_operators(monkeypatch):
    widen_operators(monkeypatch)


HEAD, AUXILIARY = "model.decode_head", "model.auxiliary_head"
TWO_CLASSES = [
    "classes=2",
    "metainfo.classes=[a, b]",
    "train_dataloader.dataset.data_prefix.seg_map_path=traintwo",
    "val_dataloader.dataset.data_prefix.seg_map_path=valtwo",
]
CASES = {
    "pspnet": ("pspnet_r18",),
    "pspnet_bottlenecks_aligned_sliding": (
        "pspnet_r18",
        "model.backbone={depth: 50, multi_grid: [1, 2, 4], frozen_stages: 1}",
        HEAD + "={in_channels: 128, align_corners: true}",
        AUXILIARY + "={in_channels: 64, align_corners: true}",
        "model.test_cfg={mode: slide, crop_size: [48, 72], stride: [30, 20]}",
    ),
    "fcn_joined_maps_dice": (
        "pspnet_r18",
        "model.backbone.type=ResNetV1d",
        HEAD
        + "={_delete_: true, type: FCNHead, in_channels: [4, 32], in_index: [0, 3], channels: 8,"
        " input_transform: resize_concat, dilation: 2, num_classes: 3}",
        HEAD + ".loss_decode=[{type: CrossEntropyLoss, avg_non_ignore: true},"
        " {type: DiceLoss, use_sigmoid: false, loss_weight: 3}]",
        AUXILIARY + ".loss_decode={type: DiceLoss, naive_dice: true}",
        "preprocessor.test_cfg={size_divisor: 32}",
    ),
    "class_weights": (
        "pspnet_r18",
        # Upstream fails on class weights if any pixel is ignored.
        "train_dataloader.dataset.data_prefix.seg_map_path=trainfull",
        "preprocessor.seg_pad_val=0",
        HEAD + ".loss_decode={type: CrossEntropyLoss, class_weight: [0.5, 1, 3]}",
    ),
    "binary_entropy": (
        "pspnet_r18",
        *TWO_CLASSES,
        HEAD + "={out_channels: 1, threshold: 0.5}",
        HEAD + ".loss_decode={type: CrossEntropyLoss, use_sigmoid: true}",
        AUXILIARY + ".loss_decode={use_sigmoid: true, avg_non_ignore: true}",
    ),
    "deeplabv3plus": ("deeplabv3plus_r18",),
    "segformer": ("segformer",),
    **{
        f"convnext_{decay}": (
            "pspnet_r18",
            "model.backbone={_delete_: true, type: mmpretrain.ConvNeXt, out_indices: [2, 3],"
            " arch: {depths: [1, 1, 4, 1], channels: [4, 8, 16, 32]}, gap_before_final_norm: false,"
            " layer_scale_init_value: 1.0}",
            "optim_wrapper={constructor: LearningRateDecayOptimizerConstructor,"
            f" paramwise_cfg: {{decay_rate: 0.8, num_layers: 6, decay_type: {decay}}}}}",
            "optim_wrapper.optimizer.weight_decay=0.05",
            "model={decode_head: {in_index: 1}, auxiliary_head: {in_index: 0}}",
            "preprocessor.pad_val=1",
        )
        for decay in ("layer_wise", "stage_wise")
    },
    "beit": ("beit_tiny",),
    "beit_norms_and_attention_dropout": (
        "beit_tiny",
        "model.backbone={patch_size: 8, patch_norm: true, final_norm: true, qv_bias: false}",
        "model.backbone={attn_drop_rate: 0.2, init_values: 0.5, mlp_ratio: 2}",
        "model.neck.rescales=[2, 1, 0.5, 0.25]",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_losses_gradients_and_predictions_in_float64(case, data, tmp_path):
    config = small_config(CASES[case][0], data, *CASES[case][1:])
    config["val_evaluator"]["output_dir"] = str(tmp_path / "ours")
    ours = run_keel(config, tmp_path)
    config["val_evaluator"]["output_dir"] = str(tmp_path / "theirs")
    theirs = run_mmengine(config, tmp_path, ours.start, prepare=follow_dropouts(tmp_path))

    if case == "binary_entropy":  # Upstream's accuracy of one channel always answers class 0.
        for values in theirs.train:
            del values["decode.acc_seg"]
    assert_same_training(ours, theirs)
    for number in range(6):
        own, other = (Image.open(tmp_path / side / f"{number}.png") for side in ("ours", "theirs"))
        np.testing.assert_array_equal(own, other)
    assert ours.val[0]["mIoU"] == pytest.approx(theirs.val[0]["mIoU"], abs=0.011)


def test_flips_and_scales_at_test_time(data, tmp_path):
    config = small_config("pspnet_r18", data)
    views = [
        [step("Resize", scale_factor=factor, interpolation="nearest") for factor in (1.0, 2.0)],
        [step("RandomFlip", prob=chance, direction="horizontal") for chance in (0.0, 1.0)],
        [step("LoadAnnotations")],
        [step("PackSegInputs")],
    ]
    pipeline = [step("LoadImageFromFile"), step("TestTimeAug", transforms=views)]
    config["val_dataloader"]["dataset"]["pipeline"] = pipeline
    config["val_evaluator"]["output_dir"] = str(tmp_path / "ours")
    ours = run_keel(config, tmp_path)

    config["val_evaluator"]["output_dir"] = str(tmp_path / "theirs")
    config |= {f"test_{part}": config[f"val_{part}"] for part in ("dataloader", "evaluator", "cfg")}
    config["model"] = step("SegTTAModel", module=config["model"])
    runner = build_runner(config, tmp_path / "mmengine")
    runner.model.module.double().load_state_dict(ours.weights)
    runner.test()
    for number in range(6):
        own, other = (Image.open(tmp_path / side / f"{number}.png") for side in ("ours", "theirs"))
        np.testing.assert_array_equal(own, other)


@pytest.mark.parametrize("model", NARROW)
def test_first_losses_in_float32(model, data, tmp_path):
    config = small_config(model, data)
    ours = run_keel(config, tmp_path, "fp32")
    theirs = run_mmengine(config, tmp_path, ours.start, torch.float32, follow_dropouts(tmp_path))
    assert_same_first_losses(ours, theirs)


def test_position_tables_are_resized_as_upstream_does(data, tmp_path, monkeypatch):
    def interp2d(x, y, z, kind):
        """SciPy has dropped it, and names this as its equal on a grid."""
        assert kind == "cubic"
        spline = scipy.interpolate.RectBivariateSpline(x, y, z.T)
        return lambda columns, rows: spline(columns, rows).T

    monkeypatch.setattr(scipy.interpolate, "interp2d", interp2d)
    small = build_runner(small_config("beit_tiny", data, "crop=[80, 80]"), tmp_path).model.backbone
    for parameter in small.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    torch.save(small.state_dict(), tmp_path / "small.pth")

    pretrained = f"model.pretrained={tmp_path}/small.pth"
    config = small_config("beit_tiny", data, "crop=[144, 144]", pretrained)
    ours = run_keel(config, tmp_path, "fp32").start
    backbone = build_runner(config, tmp_path).model.backbone
    backbone.init_weights()
    theirs = backbone.state_dict(prefix="backbone.")
    assert_same_tensors({name: ours[name] for name in theirs}, theirs)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("pspnet/pspnet_r50-d8_4xb4-80k_ade20k-512x512", 49.08),
        ("beit/beit-base_upernet_8xb2-160k_ade20k-640x640", 163.41),
    ],
)
def test_upstream_config_takes_a_step_from_the_same_distributions(name, parameters, tmp_path):
    random = np.random.default_rng(0)
    for split in ("training", "validation"):
        for folder, suffix, shape in (
            ("images", "jpg", (90, 90, 3)),
            ("annotations", "png", (90, 90)),
        ):
            (tmp_path / folder / split).mkdir(parents=True)
            pixels = random.integers(0, 151, shape, dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / folder / split / f"0.{suffix}")
    path = Path(mmseg.__file__).parent / f".mim/configs/{name}.py"
    places = [f"{use}_dataloader.dataset.data_root={tmp_path}" for use in ("train", "val", "test")]
    model = build_runner(resolved_config(path, [*places, "model.pretrained=null"]), tmp_path).model
    model.init_weights()
    torch.save(model.backbone.state_dict(), tmp_path / "backbone.pth")

    places.append(f"model.pretrained={tmp_path}/backbone.pth")
    dump = f"custom_hooks=[{{type: Dump, folder: {tmp_path}, gradient_steps: 0}}]"
    short = [
        "train_cfg.max_iters=1",
        "train_dataloader.batch_size=2",
        "default_hooks.checkpoint=null",
    ]
    command = [BUILD / "test_trainer", "--config", path, "--work-dir", tmp_path / "keel"]
    subprocess.run([*command, "--cfg-options", *places, dump, *short], check=True)
    assert read_metrics(tmp_path / "keel", "train")[0]["decode.loss_ce"] < 6
    assert "mIoU" in read_metrics(tmp_path / "keel", "val")[0]
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(parameters, abs=0.005)
    assert_same_distributions(load_file(tmp_path / "weights.safetensors"), model.state_dict())
