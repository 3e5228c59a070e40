"""Imports a module of ours as soon as the program has imported the one that it extends."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

_waiting: dict[str, str] = {}


def import_after(theirs: str, ours: str) -> None:
    if sys.modules.get(theirs) is not None:
        _import(ours)
        return
    if not _waiting:
        sys.meta_path.insert(0, _Finder())
    _waiting[theirs] = ours


def _import(ours: str) -> None:
    try:
        importlib.import_module(ours)
    except Exception as error:  # noqa: BLE001  Our failure must not break the program's import.
        warnings.warn(f"Triops could not register its PyTorch operators: {error!r}", stacklevel=2)


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _waiting:
            return None
        # Only the later finders are asked, as an earlier one may have asked this one.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if (spec := finder.find_spec(name, path, target)) is not None:
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        if ours := _waiting.pop(module.__name__, None):
            _import(ours)
