"""Arguments that classic PySpark takes, and that its Connect client refuses or reads in another way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy
from pyspark.errors import IllegalArgumentException
from pyspark.sql.connect import column, functions
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.group import GroupedData
from pyspark.sql.connect.readwriter import DataFrameWriter

from firesteel_launcher.patching import patches

_SAVE_MODES = {name: name for name in ("append", "overwrite", "ignore", "error")}
_SAVE_MODES |= {"errorifexists": "error", "default": "error"}
_AGGREGATE_ALIASES = {"average": "avg", "mean": "avg", "std": "stddev", "size": "count"}
_BITS_32 = 0xFFFFFFFF

_stock_mode = DataFrameWriter.mode
_stock_summary = DataFrame.summary
_stock_agg = GroupedData.agg
_stock_pivot = GroupedData.pivot
_stock_operator = column._bin_op


def _java_hash(text: str) -> int:
    units = text.encode("utf-16-be")
    code = 0
    for at in range(0, len(units), 2):
        code = (31 * code + int.from_bytes(units[at : at + 2], "big")) & _BITS_32
    return code


def _in_trie_order(names: list[str], shift: int = 0) -> list[str]:
    """As Scala's HashMap gives its keys: by five bits of their hash at a time, with lone keys first."""
    if len(names) == 1 or shift >= 32:
        return names
    slots: dict[int, list[str]] = {}
    for name in names:
        code = _java_hash(name)
        code = (code + ~(code << 9)) & _BITS_32
        code ^= code >> 14
        code = (code + (code << 4)) & _BITS_32
        code ^= code >> 10
        slots.setdefault(code >> shift & 31, []).append(name)
    order = sorted(slots, key=lambda slot: (len(slots[slot]) > 1, slot))
    return [name for slot in order for name in _in_trie_order(slots[slot], shift + 5)]


def _in_jvm_order(names: list[str]) -> list[str]:
    """The order of the columns of `agg({...})`, which programs come to rely on.

    The dictionary becomes a Java HashMap, and that a Scala Map, which keeps the order of up to four keys.
    """
    if len(names) > 4:
        return _in_trie_order(names)
    return sorted(names, key=lambda name: (_java_hash(name) ^ _java_hash(name) >> 16) & 15)


@patches(DataFrameWriter)
class _DataFrameWriter:
    def mode(self, saveMode: str | None) -> Any:
        if saveMode is not None and saveMode.lower() not in _SAVE_MODES:
            raise IllegalArgumentException(f"the save mode {saveMode!r} is none of {', '.join(_SAVE_MODES)}")
        return _stock_mode(self, saveMode and _SAVE_MODES[saveMode.lower()])


@patches(DataFrame)
class _DataFrame:
    def agg(self: Any, *exprs: Any) -> Any:
        return self.groupBy().agg(*exprs)

    def summary(self, *statistics: Any) -> Any:
        is_list = len(statistics) == 1 and isinstance(statistics[0], list)
        return _stock_summary(self, *(statistics[0] if is_list else statistics))


@patches(GroupedData)
class _GroupedData:
    def agg(self, *exprs: Any) -> Any:
        if len(exprs) != 1 or not isinstance(exprs[0], dict) or not exprs[0]:
            return _stock_agg(self, *exprs)
        wanted = exprs[0]
        calls = [
            (_AGGREGATE_ALIASES.get(wanted[name].lower(), wanted[name]), name) for name in _in_jvm_order([*wanted])
        ]
        return _stock_agg(
            self, *(functions.builtin._invoke_function(call, functions.col(name)) for call, name in calls)
        )

    def pivot(self, pivot_col: str, values: Iterable[Any] | None = None) -> Any:
        pivoted = _stock_pivot(self, pivot_col)
        # Connect would refuse a date, a decimal or None among them.
        pivoted._pivot_values = None if values is None else [functions.lit(value) for value in values]
        return pivoted


def _bin_op(name: str, left: Any, right: Any, *args: Any, **kwargs: Any) -> Any:
    """A number from pandas, as in `col("n") > counts.max()`, is one of NumPy's."""
    right = functions.lit(right) if isinstance(right, numpy.generic) else right
    return _stock_operator(name, left, right, *args, **kwargs)


column._bin_op = _bin_op
