"""Makes a Connect DataFrame behave as a classic one: it is analysed when it is made.

The server keeps the analysed plan, and the DataFrame holds only a reference to it:

    df.filter(...)    sends  Filter(input="plan-7")    and becomes  "plan-8"

So a missing path or column raises at the call, a view that is replaced later changes nothing, and a long chain of
calls needs neither large requests nor recursion.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import pyspark.errors.utils
from google.protobuf.internal import api_implementation
from pyspark._globals import _NoValue
from pyspark.errors import AnalysisException, PySparkAttributeError
from pyspark.sql.connect import functions, plan, proto
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.column import Column
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.expressions import Expression
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from firesteel_launcher.client import Client
from firesteel_launcher.patching import patches

# Each Column operator would otherwise walk the stack, for an origin that the server does not read.
pyspark.errors.utils._enable_debugging_cache = False
# protobuf refuses to copy a message that is 100 deep, which a sum of 50 columns is.
if api_implementation._c_module is not None:
    api_implementation._c_module.SetAllowOversizeProtos(True)


class _ThisThread(threading.local):
    # Whether pyspark is making DataFrames for its own use, which need no analysis.
    is_internal = False
    # Whether one turned up while a plan was written as a message.
    has_outer_reference = False


_this_thread = _ThisThread()


class _KeptPlan(plan.LogicalPlan):  # type: ignore[misc]
    def __init__(self, original: Any, client: Client, schema: Any) -> None:
        super().__init__(None)
        self._root_plan_id = original._plan_id
        self._client = client
        self._schema_message = schema
        self._observations: dict[str, Any] = original.observations

    def __del__(self) -> None:
        self._client.released.append(self._root_plan_id)

    @functools.cached_property
    def schema(self) -> Any:
        return proto_schema_to_pyspark_data_type(self._schema_message)

    @functools.cached_property
    def names(self) -> list[str]:
        return [field.name for field in self._schema_message.struct.fields]

    @property
    def observations(self) -> dict[str, Any]:
        return self._observations

    def plan(self, session: Any) -> Any:
        relation = proto.Relation()
        relation.cached_remote_relation.relation_id = f"plan-{self._root_plan_id}"
        return relation

    def print(self, indent: int = 0) -> str:
        return f"{' ' * indent}<plan-{self._root_plan_id}>\n"


class _OuterReference(Expression):  # type: ignore[misc]
    """`column.outer()`, which can be resolved only once its DataFrame is part of another."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self._inner = inner

    def to_plan(self, session: Any) -> Any:
        _this_thread.has_outer_reference = True
        return self._inner.to_plan(session)

    @property
    def children(self) -> Sequence[Any]:
        return [self._inner]

    def __repr__(self) -> str:
        return repr(self._inner)


def _analyse(frame: Any) -> None:
    original = frame._plan
    if isinstance(original, _KeptPlan) or _this_thread.is_internal:
        return
    client = frame._session.client
    _this_thread.has_outer_reference = False
    relation = original.plan(client)
    try:
        schema = client.keep(relation, fills_by_column=getattr(original, "fills_by_column", False))
        frame._plan = _KeptPlan(original, client, schema)
    except AnalysisException:
        if not _this_thread.has_outer_reference:
            raise


def one_step(method: Callable[..., Any]) -> Callable[..., Any]:
    """Spares the DataFrames that a method makes on its way their analysis. One that it returns still gets it."""

    @functools.wraps(method)
    def _call(*args: Any, **kwargs: Any) -> Any:
        was_internal = _this_thread.is_internal
        _this_thread.is_internal = True
        try:
            result = method(*args, **kwargs)
        finally:
            _this_thread.is_internal = was_internal
        if isinstance(result, DataFrame):
            _analyse(result)
        return result

    return _call


def _in_own_session(checkpoint: Callable[..., Any]) -> Callable[..., Any]:
    """pyspark gives a checkpoint to whichever session is active."""

    @functools.wraps(checkpoint)
    def _call(frame: Any, *args: Any, **kwargs: Any) -> Any:
        result = checkpoint(frame, *args, **kwargs)
        result._session = result._plan._spark_session = frame._session
        return result

    return _call


# pyspark remembers these answers for ever, and with them the DataFrame.
for _name in ("isEmpty", "isLocal", "inputFiles", "semanticHash"):
    _method = getattr(DataFrame, _name)
    setattr(DataFrame, _name, getattr(_method, "__wrapped__", _method))
for _name in ("count", "take", "tail", "isEmpty", "cov", "corr", "approxQuantile", "_show_string", "_repr_html_"):
    setattr(DataFrame, _name, one_step(getattr(DataFrame, _name)))
for _name in ("checkpoint", "localCheckpoint"):
    setattr(DataFrame, _name, one_step(_in_own_session(getattr(DataFrame, _name))))
# A catalog's commands are relations, and must run once.
Catalog._execute_and_fetch = one_step(Catalog._execute_and_fetch)

_stock = dict(vars(DataFrame))
_stock_create_table = Catalog.createTable


@patches(Catalog)
class _Catalog:
    @one_step
    def createTable(self: Any, tableName: str, *args: Any, **kwargs: Any) -> Any:
        _stock_create_table(self, tableName, *args, **kwargs)
        return self._sparkSession.table(tableName)


@patches(Column)
class _Column:
    def outer(self: Any) -> Any:
        return Column(_OuterReference(self._expr))


def _is_empty(subset: Any) -> bool:
    """Connect would take an empty list of columns for all of them."""
    return isinstance(subset, (list, tuple)) and not subset


@patches(DataFrame)
class _DataFrame:
    def __init__(self: Any, plan: Any, session: Any) -> None:
        _stock["__init__"](self, plan, session)
        _analyse(self)

    @property
    def _schema(self: Any) -> Any:
        return self._plan.schema if isinstance(self._plan, _KeptPlan) else _stock["_schema"].fget(self)

    @property
    def schema(self: Any) -> Any:
        return self._schema

    @property
    def columns(self: Any) -> list[str]:
        return list(self._plan.names if isinstance(self._plan, _KeptPlan) else self._schema.names)

    def __getattr__(self: Any, name: str) -> Any:
        if name == "_jdf":
            raise PySparkAttributeError("DataFrame._jdf is not supported: Firesteel has no JVM")
        if name == "_plan" or name not in self.columns:
            raise PySparkAttributeError(errorClass="ATTRIBUTE_NOT_SUPPORTED", messageParameters={"attr_name": name})
        return self[name]

    def _col(self: Any, *args: Any, **kwargs: Any) -> Any:
        column = _stock["_col"](self, *args, **kwargs)
        # The server needs the plan to find the column, even if the program lets go of the DataFrame.
        column._expr.kept_plan = self._plan
        return column

    def __getitem__(self: Any, item: Any) -> Any:
        if isinstance(item, str) and item != "*":
            if isinstance(self._plan, _KeptPlan) and (self._plan.names.count(item) != 1 or "." in item):
                # It raises if the name is missing or ambiguous.
                self.select(functions.col(item))
            return functions.col(item) if item.endswith(".*") else self._col(item)
        return _stock["__getitem__"](self, item)

    @one_step
    def fillna(self: Any, value: Any, subset: Any = None) -> Any:
        if _is_empty(subset) and not isinstance(value, dict):
            return self.select("*")
        filled = _stock["fillna"](self, value, subset)
        # A dictionary's value is cast to its column's type, but the message for one entry does not show that it was one.
        filled._plan.fills_by_column = isinstance(value, dict)
        return filled

    def dropna(self: Any, how: str = "any", thresh: int | None = None, subset: Any = None) -> Any:
        if not _is_empty(subset):
            return _stock["dropna"](self, how, thresh, subset)
        wants_a_value = how == "all" if thresh is None else thresh > 0
        return self.filter(functions.lit(not wants_a_value))

    def replace(self: Any, to_replace: Any, value: Any = _NoValue, subset: Any = None) -> Any:
        return self.select("*") if _is_empty(subset) else _stock["replace"](self, to_replace, value, subset)

    def toPandas(self: Any) -> Any:
        table = _stock["toPandas"](self)
        # Connect puts its metrics there, and pandas then cannot write the table as Parquet.
        table.attrs.clear()
        return table

    @property
    def _sc(self: Any) -> Any:
        return self._session.sparkContext

    @property
    def sql_ctx(self: Any) -> Any:
        return pyspark.SQLContext(self._sc, self._session)
