"""Importing this makes MMAction2 importable."""

import importlib
import sys
from unittest import mock

import mmcv

# Its wheel lacks a folder that its package imports.
sys.modules["mmaction.models.localizers.drn.drn"] = mock.Mock()

# It refuses this release by its number alone.
with mock.patch.object(mmcv, "__version__", "2.1.0"):
    registry = importlib.import_module("mmaction.registry")
    importlib.import_module("mmaction.utils").register_all_modules(init_default_scope=False)
