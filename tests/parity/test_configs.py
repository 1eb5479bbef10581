"""Keel's reader of Python configs against MMEngine's, and its evaluator against Python itself."""

import importlib.util
import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from mmengine import Config

from peer import BUILD


def folder_of(package):
    return Path(importlib.util.find_spec(package).origin).parent


@pytest.fixture(autouse=True)
def find_toolboxes_without_pkg_resources(monkeypatch):
    """MMEngine needs it for `mmdet::`, and setuptools no longer has it."""
    monkeypatch.setattr("mmengine.config.config.is_installed", importlib.util.find_spec)
    monkeypatch.setattr("mmengine.config.config.get_installed_path", folder_of)


def read_in_keel(paths):
    packages = folder_of("mmdet").parent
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


def assert_same(result, theirs, name):
    assert "error" not in result, f"{name}: {result['error']}"
    assert result["reads_back"], name
    ours = yaml.load(result["yaml"], yaml.CSafeLoader)
    # As JSON, so that the order of keys counts, and 1, 1.0 and True differ.
    assert json.dumps(ours, indent=1) == json.dumps(as_tree(theirs), indent=1), name


def read_in_mmengine(path):
    return Config.fromfile(path, import_custom_modules=False).to_dict()


@pytest.mark.parametrize("toolbox", ["mmdet", "mmpretrain"])
def test_a_toolboxs_configs_give_mmengines_trees(toolbox):
    paths = sorted((folder_of(toolbox) / ".mim/configs").rglob("*.py"))
    imports = broken = 0
    for path, result in zip(paths, read_in_keel(paths), strict=True):
        if re.match(r".*\.py:\d+: `import` is not supported", result.get("error", "")):
            imports += 1
        elif "error" in result:
            with pytest.raises((FileNotFoundError, KeyError)):
                read_in_mmengine(path)
            broken += 1
        else:
            assert_same(result, read_in_mmengine(path), path)
    same = len(paths) - imports - broken
    print(f"of {len(paths)}, {same} are the same, {imports} import and {broken} fail in both")
    assert same >= 0.98 * len(paths)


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
