"""Rewrites a toolbox's configs in MMEngine's lazy-import style.

The toolboxes keep some configs of that style in their repositories, but their wheels have none.
"""

import ast
import functools
import importlib.util
import os
import re
import zlib
from pathlib import Path

import mmengine.registry

for module in ("mmcv.cnn", "mmcv.transforms", "mmengine.runner"):
    importlib.import_module(module)  # They fill the registries that all toolboxes share.

TOOLBOXES = ["mmdet", "mmpretrain", "mmseg", "mmaction", "mmdet3d", "mmocr"]
SHARED = [
    registry
    for registry in vars(mmengine.registry).values()
    if isinstance(registry, mmengine.registry.Registry)
]


def folder_of(package):
    return Path(importlib.util.find_spec(package).origin).parent


def takes_a_class(key):
    return key in ("type", "constructor") or str(key).endswith("_type")


@functools.cache
def classes_of(package):
    """The module of each class, found without importing it."""
    root = folder_of(package)
    return {
        name: ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for path in sorted(root.rglob("*.py"))
        if ".mim" not in path.parts
        for name in re.findall(r"^(?:class|def(?= nms\()) (\w+)", path.read_text(), re.MULTILINE)
    }


@functools.cache
def full_name(written, toolbox):
    """The module and name of the class that a `type` means in a toolbox's config, if any."""
    scope, _, name = written.rpartition(".")
    scope = scope or toolbox
    if scope in TOOLBOXES and name in classes_of(scope):
        return f"{classes_of(scope)[name]}.{name}"
    for registry in SHARED:
        if shared := registry.module_dict.get(written):
            return f"{shared.__module__}.{shared.__name__}"
    return f"{classes_of('mmcv')[written]}.{written}" if written in classes_of("mmcv") else None


def importable(path):
    """`path` with only such characters as a module's name may have."""
    parts = Path(path).with_suffix("").parts
    return Path(*(re.sub(r"\W|^(?=\d)", "_", part) for part in parts))


class Rewriter(ast.NodeTransformer):
    """Imports each class, in one of four ways, and reads `_base_.a` as `a`."""

    def __init__(self, toolbox):
        self.toolbox, self.imports = toolbox, set()

    def imported(self, key, value):
        is_text = isinstance(value, ast.Constant) and isinstance(value.value, str)
        path = is_text and takes_a_class(key) and full_name(value.value, self.toolbox)
        if not path:
            return self.visit(value)
        module, _, name = path.rpartition(".")
        alias = f"{name}_{zlib.crc32(path.encode())}"
        ways = [
            (f"from {module} import {name} as {alias}", alias),
            (f"import {module}", path),
            (f"import {module} as {alias}", f"{alias}.{name}"),
            (f"from {module} import {name}", name),
        ]
        line, use = ways[0 if "." in value.value or name.islower() else int(alias[-2:]) % 4]
        self.imports.add(line)
        return ast.parse(use, mode="eval").body

    def visit_keyword(self, node):
        node.value = self.imported(node.arg, node.value)
        return node

    def visit_Assign(self, node):
        node.targets = [self.visit(target) for target in node.targets]
        node.value = self.imported(getattr(node.targets[0], "id", ""), node.value)
        return node

    def visit_Attribute(self, node):
        if getattr(node.value, "id", "") == "_base_":
            return ast.Name(node.attr)
        return self.generic_visit(node)


class LazyCopies:
    """The copies are in `root`/TOOLBOX/configs."""

    def __init__(self, root):
        self.root = root
        self.dicts = {}  # For each copy, the variables that hold a dict.

    def of(self, toolbox, name):
        """Rewrites the config, with its bases, and returns the copy's path."""
        copy = self.root / toolbox / "configs" / importable(name).with_suffix(".py")
        if copy not in self.dicts:
            source = folder_of(toolbox) / ".mim/configs" / name
            text = source.read_text() if source.exists() else "assert False"
            text = re.sub(r"\{\{\s*fileDirname\s*\}\}", str(source.parent), text)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(self.rewrite(text, toolbox, Path(name).parent, copy))
        return copy

    def import_of_base(self, base, toolbox, folder):
        if "::" in base:
            package, name = base.split("::")
            copy = self.of(package, name)
            return copy, ".".join(copy.relative_to(self.root).with_suffix("").parts)
        copy = self.of(toolbox, os.path.normpath(folder / base))
        here = self.root / toolbox / "configs" / importable(folder / "a").parent
        relative = os.path.relpath(copy.with_suffix(""), here)
        return copy, "." + relative.replace("../", ".").replace("/", ".")

    def rewrite(self, text, toolbox, folder, copy):
        rewriter = Rewriter(toolbox)
        bases, lines, inherited, own = [], [], set(), set()
        for statement in ast.parse(re.sub(r"\{\{\s*(_base_[\w.]+)\s*\}\}", r"\1", text)).body:
            name = isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", None)
            if name == "_base_":
                names = eval(ast.unparse(statement.value))
                for base in [names] if isinstance(names, str) else names:
                    path, module = self.import_of_base(base, toolbox, folder)
                    bases.append(f"    from {module} import *")
                    inherited |= self.dicts[path]
                continue
            if name == "_deprecation_":
                continue
            line = ast.unparse(rewriter.visit(statement))
            value = ast.unparse(statement.value) if name else ""
            is_dict = value.startswith(("dict(", "{")) or value in inherited | own
            if is_dict and name in inherited:
                method = "merge" if "_delete_" in text or len(value) % 2 else "update"
                line = f"{name}.{method}({value})"
            elif name:
                inherited.discard(name)
                (own.add if is_dict else own.discard)(name)
            lines.append(line)
        self.dicts[copy] = inherited | own
        header = ["from mmengine.config import read_base", "with read_base():"] if bases else []
        return "\n".join([*header, *bases, *sorted(rewriter.imports), *lines, ""])
