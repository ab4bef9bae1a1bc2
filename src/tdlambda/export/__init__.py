"""Learners as PyTorch modules. Importing this package imports PyTorch."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError('to_torch needs PyTorch, which is not installed: pip install ".[torch]"')

from tdlambda.export.exporting import to_torch

__all__ = ["to_torch"]
