import pytest
from runs import run_both

CURVES = {
    "Linear": {"start_factor": 0.1, "end_factor": 0.8, "begin": 1, "end": 5},
    "Constant": {"factor": 0.5, "end": 3},
    "Step": {"step_size": 2, "gamma": 0.7},
    "MultiStep": {"milestones": [1, 4, 4], "gamma": 0.7, "begin": 1},
    "Exponential": {"gamma": 0.95, "end": 5},
    "Poly": {"eta_min": 1e-3, "power": 0.9, "begin": 1, "end": 6},
    "CosineAnnealing": {"T_max": 2, "eta_min": 1e-3},
    "CosineRestart": {"periods": [2, 3], "restart_weights": [1, 0.5], "eta_min_ratio": 0.1},
}
CLOCKS = [{}, {"by_epoch": False}, {"convert_to_iter_based": True}]
PLATEAU = {"monitor": "accuracy/top1", "rule": "greater", "threshold": 9, "factor": 0.5}

SCHEDULES = [
    *(
        [{"type": name + target, **settings, **clock} for target in ("LR", "Momentum")]
        for name, settings in CURVES.items()
        for clock in CLOCKS
    ),
    [{"type": "CosineAnnealingLR", "eta_min_ratio": 0.01}],
    *([{"type": "mmdet.QuadraticWarmupLR", "end": 4, **clock}] for clock in CLOCKS),
    [{"type": "OneCycleLR", "eta_max": 0.05, "by_epoch": False}],
    [{"type": "OneCycleLR", "eta_max": 0.05, "three_phase": True, "convert_to_iter_based": True}],
    [{"type": "OneCycleLR", "eta_max": 0.05, "anneal_strategy": "linear", "pct_start": 0.5}],
    [{"type": "ReduceOnPlateauLR", "patience": 1, **PLATEAU}],
    [{"type": "ReduceOnPlateauLR", "patience": 0, "cooldown": 1, "min_value": 3e-3, **PLATEAU}],
    [{"type": "ReduceOnPlateauMomentum", "patience": 1, "threshold_rule": "rel", **PLATEAU}],
    [
        {"type": "LinearLR", "start_factor": 0.01, "by_epoch": False, "end": 12},
        {"type": "MultiStepLR", "milestones": [1, 4]},
    ],
    [
        {"type": "LinearLR", "start_factor": 0.01, "end": 2, "convert_to_iter_based": True},
        {"type": "CosineAnnealingLR", "begin": 2, "convert_to_iter_based": True},
    ],
    [
        {"type": "ConstantLR", "factor": 0.1, "end": 2},
        {"type": "PolyLR", "by_epoch": False},
        {"type": "ReduceOnPlateauLR", "patience": 1, **PLATEAU},
    ],
]


def shrink(config):
    config["model"]["backbone"] |= {
        "num_stages": 1,
        "strides": [2],
        "dilations": [1],
        "out_indices": [0],
    }
    config["model"]["head"]["in_channels"] = 4


@pytest.mark.parametrize("schedulers", SCHEDULES, ids=str)
def test_every_step_has_mmengines_rates(config, tmp_path, schedulers):
    shrink(config)
    config["param_scheduler"] = schedulers
    config["train_cfg"] |= {"max_epochs": 6, "val_interval": 1}
    ours, theirs = run_both(config, tmp_path)
    scheduled = {"momentum" if "Momentum" in entry["type"] else "lr" for entry in schedulers}
    for name in scheduled:
        assert len(set(theirs.series(name))) > 1
        assert ours.series(name) == pytest.approx(theirs.series(name), rel=1e-12, abs=1e-16)
    assert ours.series("loss") == pytest.approx(theirs.series("loss"), rel=0, abs=1e-8)


def test_an_accumulated_step_has_the_rate_that_mmengine_updates_with(config, tmp_path):
    shrink(config)
    config["optim_wrapper"]["accumulative_counts"] = 2
    config["param_scheduler"] = [{"type": "PolyLR", "by_epoch": False}]
    config["train_cfg"] = {"by_epoch": False, "max_iters": 12}
    ours, theirs = run_both(config, tmp_path)
    assert ours.series("lr") == pytest.approx(theirs.series("lr")[1::2], rel=1e-12, abs=1e-16)
