import pytest
import torch
from runs import assert_same_tensors, run_both, run_keel, run_mmengine

from peer import build_runner


def assert_same_training(ours, theirs):
    assert ours.series("loss") == pytest.approx(theirs.series("loss"), rel=0, abs=1e-8)
    assert_same_tensors(ours.gradients, theirs.gradients)
    assert_same_tensors(ours.weights, theirs.weights)
    assert len(ours.val) == len(theirs.val) > 0
    for own, other in zip(ours.val, theirs.val, strict=True):
        assert {name: own[name] for name in other} == pytest.approx(other, abs=1e-4)


def use_full_size(config, depth):
    config["model"]["backbone"] = {"type": "ResNet", "depth": depth}
    config["model"]["head"]["in_channels"] = 512 if depth < 50 else 2048


def test_20_steps_of_resnet18(config, tmp_path):
    use_full_size(config, 18)
    config["optim_wrapper"]["optimizer"]["weight_decay"] = 1e-4
    ours, theirs = run_both(config, tmp_path)
    assert len(ours.train) == 20
    assert_same_training(ours, theirs)
    pairs = zip(ours.series("loss"), theirs.series("loss"), strict=True)
    print(f"largest difference in loss: {max(abs(a - b) for a, b in pairs):.1e}")


def test_starting_weights_are_drawn_alike(config, tmp_path):
    use_full_size(config, 18)
    config["train_cfg"] = {"by_epoch": False, "max_iters": 1}
    ours = run_keel(config, tmp_path, "fp32").start
    model = build_runner(config, tmp_path / "mmengine").model
    model.init_weights()
    for name, tensor in model.named_parameters():
        deviation, mean = (value.item() for value in torch.std_mean(tensor))
        assert ours[name].std().item() == pytest.approx(deviation, rel=0.1), name
        assert ours[name].mean().item() == pytest.approx(mean, abs=deviation / 5), name


def test_the_first_loss_of_resnet50_on_the_tuned_path(config, tmp_path):
    use_full_size(config, 50)
    config["model"]["backbone"]["zero_init_residual"] = False
    config["train_cfg"] = {"by_epoch": False, "max_iters": 1}
    ours = run_keel(config, tmp_path, "fp32")
    theirs = run_mmengine(config, tmp_path, ours.start, torch.float32)
    assert ours.series("loss") == pytest.approx(theirs.series("loss"), rel=0, abs=1e-4)


@pytest.mark.parametrize(
    "backbone",
    [
        {"depth": 34, "type": "ResNet_CIFAR"},
        {"depth": 50, "style": "caffe"},
        {"depth": 101, "type": "ResNetV1c", "zero_init_residual": True},
        {"depth": 152, "type": "ResNetV1d", "zero_init_residual": True},
        {"depth": 50, "strides": [1, 2, 1, 1], "dilations": [1, 1, 2, 4]},
        {"frozen_stages": 2},
        {"norm_eval": True, "norm_cfg": {"type": "BN", "requires_grad": False}},
        {"norm_cfg": {"type": "BN", "eps": 1e-3, "momentum": 0.03}},
    ],
    ids=str,
)
def test_backbones(config, tmp_path, backbone):
    config["model"]["backbone"] |= backbone
    config["model"]["head"]["in_channels"] = 128 if backbone.get("depth", 18) >= 50 else 32
    config["train_cfg"] = {"by_epoch": False, "max_iters": 3}
    assert_same_training(*run_both(config, tmp_path))


@pytest.mark.parametrize(
    "head",
    [
        {"loss": {"type": "CrossEntropyLoss", "class_weight": [1, 2, 0.5, 3], "loss_weight": 0.5}},
        {"loss": {"type": "LabelSmoothLoss", "label_smooth_val": 0.125, "mode": "original"}},
        {"type": "StackedLinearClsHead", "mid_channels": [16, 8]},
    ],
    ids=str,
)
def test_heads(config, tmp_path, head):
    config["model"]["head"] |= head
    config["train_cfg"]["max_epochs"] = 1
    assert_same_training(*run_both(config, tmp_path))


PARAMWISE = {
    "norm_decay_mult": 0,
    "bias_lr_mult": 2,
    "bias_decay_mult": 0.5,
    "custom_keys": {"layer1": {"lr_mult": 0.1}, "layer1.0.conv": {"decay_mult": 3}},
}


@pytest.mark.parametrize(
    "wrapper",
    [
        {"optimizer": {"type": "SGD", "lr": 0.01}},
        {"optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9, "nesterov": True}},
        {"optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9, "dampening": 0.3}},
        {"optimizer": {"type": "Adam", "lr": 1e-3, "weight_decay": 0.01, "amsgrad": True}},
        {"optimizer": {"type": "AdamW", "lr": 1e-3, "betas": [0.8, 0.95]}},
        {"optimizer": {"type": "RMSprop", "lr": 1e-3, "eps": 0.03, "momentum": 0.9}},
        {"optimizer": {"type": "RMSprop", "lr": 1e-3, "eps": 0.03, "weight_decay": 0.01}},
        {"optimizer": {"type": "Adadelta", "lr": 0.1, "weight_decay": 0.01}},
        {"optimizer": {"type": "SGD", "lr": 0.01, "weight_decay": 0.1}, "paramwise_cfg": PARAMWISE},
        {"clip_grad": {"max_norm": 0.5}},
        {"clip_grad": {"max_norm": 0.05, "norm_type": "inf"}},
        {"clip_grad": {"type": "value", "clip_value": 0.01}},
    ],
    ids=str,
)
def test_optimizers(config, tmp_path, wrapper):
    config["optim_wrapper"] |= wrapper
    config["train_cfg"]["max_epochs"] = 2
    assert_same_training(*run_both(config, tmp_path))


@pytest.mark.parametrize(
    "backbone",
    [
        {"type": "ConvNeXt", "arch": {"depths": [1, 2, 4, 1], "channels": [4, 8, 16, 32]}},
        {
            "type": "SwinTransformer",
            "arch": {"embed_dims": 4, "depths": [2, 1, 2, 1], "num_heads": [1, 1, 2, 2]},
            "img_size": 64,
            "window_size": 2,
            "drop_path_rate": 0,
        },
    ],
    ids=lambda backbone: backbone["type"],
)
def test_rates_that_decay_by_layer(config, tmp_path, backbone):
    config["model"] |= {"backbone": backbone} | (
        {"neck": None} if "img_size" not in backbone else {}
    )
    config["optim_wrapper"] |= {
        "constructor": "LearningRateDecayOptimWrapperConstructor",
        "paramwise_cfg": {"layer_decay_rate": 0.7, "norm_decay_mult": 0, "bias_decay_mult": 0},
    }
    config["optim_wrapper"]["optimizer"]["weight_decay"] = 0.05
    config["train_cfg"]["max_epochs"] = 1
    ours, theirs = run_both(config, tmp_path)
    assert_same_tensors(ours.weights, theirs.weights, 1e-9)


@pytest.mark.parametrize(
    "hook",
    [
        {"momentum": 0.1},
        {"momentum": 0.2, "interval": 3, "begin_iter": 4},
        {"momentum": 0.1, "begin_epoch": 2},
        {"ema_type": "MomentumAnnealingEMA", "momentum": 0.01, "gamma": 3},
        {"ema_type": "StochasticWeightAverage"},
    ],
    ids=str,
)
def test_weight_averages(config, tmp_path, hook):
    config["custom_hooks"] = [{"type": "EMAHook", **hook}]
    config["train_cfg"] |= {"max_epochs": 3, "val_interval": 1}
    assert_same_training(*run_both(config, tmp_path))
