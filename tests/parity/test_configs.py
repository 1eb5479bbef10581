"""Keel's reader of Python configs against MMEngine's, and its evaluator against Python itself."""

import importlib.util
import json
import os
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml
from lazy_style import SHARED, TOOLBOXES, LazyCopies, folder_of, full_name, takes_a_class
from mmengine import Config

from peer import BUILD, ROOT, TRAINER, read_metrics, resolved_config


@pytest.fixture(autouse=True)
def find_toolboxes_without_pkg_resources(monkeypatch):
    """MMEngine needs it for `mmdet::`, and setuptools no longer has it."""
    monkeypatch.setattr("mmengine.config.config.is_installed", importlib.util.find_spec)
    monkeypatch.setattr("mmengine.config.config.get_installed_path", folder_of)


def read_in_keel(paths, packages=None):
    packages = packages or folder_of("mmdet").parent
    output = subprocess.check_output(
        [BUILD / "print_configs", *paths], env={**os.environ, "KEEL_CONFIG_PATH": str(packages)}
    )
    results = [json.loads(line) for line in output.splitlines()]
    assert len(results) == len(paths)
    return results


def as_tree(value):
    """Keel's tree has no tuples, text for keys, and no `_delete_` once the files are merged."""
    if isinstance(value, dict):
        return {str(key): as_tree(item) for key, item in value.items() if key != "_delete_"}
    if isinstance(value, list | tuple):
        return [as_tree(item) for item in value]
    return value


def is_name_of(ours, theirs):
    """Whether Keel's name is one that upstream has for the class with the full name `theirs`."""
    package, name = theirs.split(".")[0], theirs.split(".")[-1]
    if package in (*TOOLBOXES, "mmcv", "mmengine") and ours in (name, f"{package}.{name}"):
        return True
    classes = filter(None, (registry.module_dict.get(ours) for registry in SHARED))
    return any(each.__name__ == name for each in classes)


def with_full_names(ours, theirs, key=""):
    """Keel's tree, with MMEngine's name for each class that both name."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return {name: with_full_names(item, theirs.get(name), name) for name, item in ours.items()}
    if isinstance(ours, list) and isinstance(theirs, list):
        return [with_full_names(*pair) for pair in zip(ours, theirs, strict=True)]
    is_class = takes_a_class(key) and isinstance(theirs, str) and theirs.count(".") > 1
    return theirs if is_class and is_name_of(ours, theirs) else ours


def assert_same(result, theirs, name):
    assert "error" not in result, f"{name}: {result['error']}"
    assert result["reads_back"], name
    theirs = as_tree(theirs)
    ours = with_full_names(yaml.load(result["yaml"], yaml.CSafeLoader), theirs)
    # As JSON, so that the order of keys counts, and 1, 1.0 and True differ.
    assert json.dumps(ours) == json.dumps(theirs), name


def read_in_mmengine(path):
    return Config.fromfile(path, import_custom_modules=False).to_dict()


def runs_imported_code(result):
    problem = r".*\.py:\d+: (calling .* is not supported|the imported |`(def|with)` is not)"
    return re.match(problem, result.get("error", ""))


def compare(path, result):
    """Fails if Keel misreads the file, and otherwise says what became of it."""
    if runs_imported_code(result):
        return "run code"
    try:
        theirs = read_in_mmengine(path)
    except (AssertionError, AttributeError, FileNotFoundError, LookupError, NameError, TypeError):
        assert "error" in result, path
        return "fail in both"
    except RuntimeError as error:
        assert "inheritance chain" in str(error) and "error" not in result, path
        return "mix the styles, which only Keel allows"
    if "data" in theirs and "train_dataloader" not in theirs:
        return "are MMCV 1.x's"
    if "unknown section 'models'" in result.get("error", ""):
        return "misspell a section"
    assert_same(result, theirs, path)
    return "are the same"


def assert_mostly_the_same(paths, share, packages=None):
    counts = Counter(map(compare, paths, read_in_keel(paths, packages)))
    print(f"of {len(paths)},", ", ".join(f"{count} {fate}" for fate, count in counts.items()))
    assert counts["are the same"] >= share * len(paths)


@pytest.mark.parametrize("toolbox", ["mmdet", "mmpretrain"])
def test_a_toolboxs_configs_give_mmengines_trees(toolbox):
    assert_mostly_the_same(sorted((folder_of(toolbox) / ".mim/configs").rglob("*.py")), 0.97)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return LazyCopies(tmp_path_factory.mktemp("packages"))


@pytest.mark.parametrize("toolbox", TOOLBOXES)
def test_a_toolboxs_configs_in_the_lazy_style_give_mmengines_trees(toolbox, copies, monkeypatch):
    monkeypatch.setattr("mmengine.config.config.get_installed_path", copies.root.joinpath)
    folder = folder_of(toolbox) / ".mim/configs"
    paths = [copies.of(toolbox, path.relative_to(folder)) for path in sorted(folder.rglob("*.py"))]
    assert_mostly_the_same(paths, 0.85, copies.root)


def losses_of(config, folder, overrides=()):
    settings = ["default_hooks.logger.interval=1", "randomness.seed=0", "runtime.threads=1"]
    command = [TRAINER, "--config", config, "--work-dir", folder, "--cfg-options"]
    subprocess.run([*command, *settings, *overrides], check=True, stdout=subprocess.DEVNULL)
    return [step["loss"] for step in read_metrics(folder, "train")]


def small_resnet(images, _folder):
    place = f"{{data_root: {images}, split: '', ann_file: list.txt, indices: 6}}"
    return [
        "model.backbone={stem_channels: 4, base_channels: 4}",
        "model.head.in_channels=32",
        *(f"{use}_dataloader={{batch_size: 2, dataset: {place}}}" for use in ("train", "val")),
    ]


def small_retinanet(images, folder):
    content = {
        "images": [dict(id=i, file_name=f"{i}.png", width=64, height=64) for i in range(6)],
        "annotations": [
            dict(id=i + 1, image_id=i, category_id=0, bbox=[i, 8, 40, 30], area=1200, iscrowd=0)
            for i in range(6)
        ],
        "categories": [dict(id=0, name="person")],
    }
    (folder / "boxes.json").write_text(json.dumps(content))
    place = f"{{data_root: {images}, ann_file: {folder}/boxes.json, data_prefix: {{img: ''}}}}"
    return [
        "model.backbone={depth: 18, base_channels: 4, init_cfg: null}",
        "model.neck={in_channels: [4, 8, 16, 32], out_channels: 8}",
        "model.bbox_head={in_channels: 8, feat_channels: 8, num_classes: 1}",
        *(f"{use}_dataloader.dataset={place}" for use in ("train", "val")),
        *(f"{use}_dataloader.dataset.metainfo.classes=[person]" for use in ("train", "val")),
        "train_dataloader.dataset.pipeline.2.scale=96,64",
        "val_dataloader.dataset.pipeline.1.scale=96,64",
        f"val_evaluator.ann_file={folder}/boxes.json",
    ]


@pytest.mark.parametrize(
    ("toolbox", "name", "shrink"),
    [
        ("mmpretrain", "resnet/resnet18_8xb32_in1k.py", small_resnet),
        ("mmdet", "retinanet/retinanet_r50_fpn_1x_coco.py", small_retinanet),
    ],
)
def test_the_lazy_style_and_its_dump_train_alike(toolbox, name, shrink, copies, images, tmp_path):
    overrides = [*shrink(images, tmp_path), "train_cfg.max_epochs=1"]
    expected = losses_of(folder_of(toolbox) / ".mim/configs" / name, tmp_path / "old", overrides)
    assert len(expected) == 3

    lazy = copies.of(toolbox, name)
    Config.fromfile(lazy).dump(tmp_path / "dump.py")
    for path in (lazy, tmp_path / "dump.py"):
        assert losses_of(path, tmp_path / path.stem, [*overrides, "default_scope=None"]) == expected


def with_modules(value, toolbox, key=""):
    if isinstance(value, dict):
        return {name: with_modules(item, toolbox, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_modules(item, toolbox) for item in value]
    return (isinstance(value, str) and takes_a_class(key) and full_name(value, toolbox)) or value


@pytest.mark.parametrize(
    "model", ["atss", "beit", "crnn", "csn", "dbnet", "faster_rcnn", "mvxnet", "pspnet", "vit"]
)
def test_each_task_trains_alike_with_its_classes_named_in_full(model, tmp_path):
    config = resolved_config(ROOT / f"tests/fixtures/tiny_{model}.yaml")
    config = {key: config[key] for key in config if key.endswith(("_dataloader", "_evaluator"))} | {
        "default_scope": config["default_scope"],
        "model": config["net"],
        "optim_wrapper": config["optim_wrapper"],
        "train_cfg": {"type": "IterBasedTrainLoop", "max_iters": 2},
    }
    full = with_modules(config, config["default_scope"]) | {"default_scope": None}
    assert full["model"]["type"].count(".") > 1
    losses = []
    for name, tree in (("short", config), ("full", full)):
        (tmp_path / f"{name}.json").write_text(json.dumps(tree))
        losses.append(losses_of(tmp_path / f"{name}.json", tmp_path / name))
    assert losses[0] == losses[1] != []


def test_the_fuzzers_seeds_give_mmengines_trees():
    paths = sorted((Path(__file__).parents[1] / "fuzz/python_seeds").glob("*.py"))
    assert paths
    for path, result in zip(paths, read_in_keel(paths), strict=True):
        assert_same(result, read_in_mmengine(path), path)


ATOMS = ["0", "1", "2", "-3", "7", "0.1", "2.5", "-1e-5", "1e16", "True", "None", "'a b'", "'é,'"]
# Each @ stands for a further expression.
FORMS = re.split(
    r"\s{2,}",
    """@ + @  @ - @  @ * @  @ / @  @ // @  @ % @  @ < @  @ <= @  @ == @  @ != @  @ in @  @ and @
    @ or @  not @  -@  (@)  (@)**2  2**-2 * @  @ if @ else @  [@, @]  (@,)  [*(@), @]  (@)[@]
    (@)[@:]  (@)[::@]  (@)[@:@:-1]  [x * 2 for x in (@) if (@)]  dict(a=@, **{'b': @})  len(@)
    abs(@)  round(@)  round(@, 2)  round(@, -1)  int(@)  float(@)  str(@)  bool(@)  sum(@)  min(@)
    max(@, @)  sorted(@)  list(@)  any(@)  list(zip(@, @))  list(range(@, 9, @))  (@).split()
    (@).strip('a,')  (@).replace('a', 'xy')  ','.join(@)  [1, 2, 'a b'].index(@)  '%03d' % (@)
    '%s|%5.2f' % (@, @)  '{:>6}{!r}'.format(@, @)  '{:+.3e}{:g}'.format(@, @)""",
)


def random_expression(generator, depth):
    if depth == 0 or generator.random() < 0.2:
        return generator.choice(ATOMS)
    return re.sub("@", lambda _: random_expression(generator, depth - 1), generator.choice(FORMS))


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_expressions_have_pythons_value_or_are_refused(tmp_path):
    generator = random.Random(0)
    texts = sorted({random_expression(generator, 3) for _ in range(12_000)})
    paths = [tmp_path / f"{number}.py" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"a = {text}\n")
    valid = refused = 0
    for text, result in zip(texts, read_in_keel(paths), strict=True):
        try:
            value = eval(text)
        except (SyntaxError, TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
            assert "error" in result, text
            continue
        valid += 1
        if "error" in result:
            refused += 1
        else:
            assert_same(result, {"a": value}, text)
    print(f"of {len(texts)} expressions, {valid} are valid, and {refused} of those are refused")
    assert valid > 1000
    assert refused < 0.01 * valid
