"""Lets a package offer names without importing them, and Keras with them, before their use."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def getattr_for(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """The package's `__getattr__`. `homes` gives each name's module within it."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
