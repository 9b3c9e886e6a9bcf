"""Patches pyspark when the program imports it, and not before."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from firesteel_launcher import launch

_OLDEST = (4, 0)
_NEWEST = (4, 3)
_NEEDED = ("py4j", "pandas", "pyarrow", "grpc", "grpc_status")


def watch_for_pyspark() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "pyspark":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next((spec for spec in specs if spec is not None and spec.loader is not None), None)
        if spec is None:
            raise _advice(ModuleNotFoundError, f"{sys.executable} has no pyspark")
        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, stock: object) -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> object:
        return getattr(self._stock, name)

    def exec_module(self, module: ModuleType) -> None:
        # These imports make a million objects and no garbage.
        collects = gc.isenabled()
        gc.disable()
        try:
            self._stock.exec_module(module)  # type: ignore[attr-defined]
            _check(module)
            _patch()
        finally:
            if collects:
                gc.enable()


def _advice(kind: type[ImportError], problem: str) -> ImportError:
    versions = f">={_OLDEST[0]}.{_OLDEST[1]},<{_NEWEST[0]}.{_NEWEST[1] + 1}"
    message = f"{problem}; run: {sys.executable} -m pip install 'pyspark[connect]{versions}' 'pandas<3'"
    if launch.log_fd() != 2:
        launch.log(f"error: {message}")
    return kind(message, name="pyspark")


def _check(pyspark: ModuleType) -> None:
    version = getattr(pyspark, "__version__", "0")
    if not _OLDEST <= tuple(int(part) for part in version.split(".")[:2]) <= _NEWEST:
        raise _advice(ImportError, f"pyspark {version} is not supported")
    if not hasattr(pyspark, "SparkContext"):
        raise _advice(ImportError, "pyspark-client has no SparkContext, so uninstall it")
    missing = [name for name in _NEEDED if importlib.util.find_spec(name) is None]
    if missing:
        raise _advice(ImportError, f"pyspark needs {', '.join(missing)} to run without Java")


def _patch() -> None:
    # Without it, functions such as `col` look for a JVM.
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    # gRPC's fork handlers print, and can hang a child that never uses Spark.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # The Connect client takes `python -c` for a run of its own doctests, and exits, unless there is a prompt.
    has_prompt = hasattr(sys, "ps1")
    vars(sys).setdefault("ps1", "")
    try:
        for name in ("dataframe", "arguments", "context", "session", "sql_context", "threads", "udf"):
            importlib.import_module(f"firesteel_launcher.{name}")
    finally:
        if not has_prompt:
            del sys.ps1
