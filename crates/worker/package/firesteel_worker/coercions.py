"""Plain Python values as a column. Spark's two forms of UDF differ in what they make of a value of another class."""

from __future__ import annotations

import contextlib
import decimal
import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.conversion import LocalDataToArrowConversion

INTEGER_BITS = {types.ByteType: 8, types.ShortType: 16, types.IntegerType: 32, types.LongType: 64}
# Results of just these classes need no coercion.
PLAIN = {types.StringType: str, types.DoubleType: float, types.BooleanType: bool} | dict.fromkeys(INTEGER_BITS, int)


def java_text(value: Any) -> str:
    """What Java's `toString` gives, where that can be of use to anyone."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list):
        return f"[{', '.join(map(java_text, value))}]"
    if isinstance(value, str) and not value.isascii():
        # JSON that was cut short can leave half of a surrogate pair.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, (str, int, decimal.Decimal)):
        return str(value)
    if not isinstance(value, float):
        raise TypeError(f"a {type(value).__name__} was given for a string; turn it into one, or declare another type")
    if not math.isfinite(value):
        return repr(float(value)).replace("nan", "NaN").replace("inf", "Infinity")
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    digits, _, exponent = f"{decimal.Decimal(repr(float(value))).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _rounded(value: decimal.Decimal, kind: Any) -> decimal.Decimal:
    context = decimal.Context(prec=kind.precision, rounding=decimal.ROUND_HALF_UP)
    try:
        return value.quantize(decimal.Decimal(f"1E-{kind.scale}"), context=context)
    except decimal.InvalidOperation:
        raise ValueError(f"{value} is out of the range of {kind.simpleString()}") from None


def from_pickled(value: Any, kind: Any) -> Any:
    """A result as Spark takes it from a pickle: one of the wrong class is NULL, and an integer wraps around."""
    if value is None:
        return None
    if type(value).__module__ == "numpy" and not isinstance(value, (float, str)):
        raise TypeError(f"a numpy.{type(value).__name__} was given; turn it into a Python value, as .item() does")
    if isinstance(kind, types.StringType):
        return java_text(value)
    if bits := INTEGER_BITS.get(type(kind)):
        is_long = isinstance(value, int) and not isinstance(value, bool) and -(2**63) <= value < 2**63
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) if is_long else None
    if isinstance(kind, types.DecimalType):
        return _rounded(value, kind) if isinstance(value, decimal.Decimal) and not value.is_nan() else None
    if isinstance(kind, types.BinaryType):
        return value if isinstance(value, (str, bytes, bytearray)) else None
    if isinstance(kind, types.ArrayType):
        return [from_pickled(item, kind.elementType) for item in value] if isinstance(value, (list, tuple)) else None
    if isinstance(kind, types.MapType):
        if not isinstance(value, dict):
            return None
        return [(from_pickled(key, kind.keyType), from_pickled(item, kind.valueType)) for key, item in value.items()]
    if isinstance(kind, types.StructType):
        if len(value) != len(kind):
            raise ValueError(f"{len(value)} values were given for the {len(kind)} fields of {kind.simpleString()}")
        return tuple(from_pickled(item, field.dataType) for item, field in zip(value, kind.fields))
    if isinstance(kind, (types.FloatType, types.DoubleType)):
        return value if isinstance(value, float) else None
    if isinstance(kind, types.BooleanType):
        return value if isinstance(value, bool) else None
    # `toInternal` has made numbers of dates, times and intervals.
    return None if isinstance(kind, types.NullType) else value


def _plain_column(values: Sequence[Any], kind: Any, storage: Any) -> Any:
    """None unless the values need no coercion."""
    if set(map(type, values)) <= {PLAIN.get(type(kind)), type(None)}:
        # An integer may not fit, and a string may not be valid.
        with contextlib.suppress(pa.ArrowInvalid, OverflowError, UnicodeEncodeError):
            return pa.array(values, type=storage)
    return None


def internal_column(values: Sequence[Any], kind: Any, storage: Any) -> Any:
    """Of values that have been through `toInternal`."""
    column = _plain_column(values, kind, storage)
    return pa.array([from_pickled(value, kind) for value in values], type=storage) if column is None else column


def pickled_column(values: Sequence[Any], kind: Any, storage: Any) -> Any:
    return internal_column(list(map(kind.toInternal, values)) if kind.needConversion() else values, kind, storage)


def arrow_column(values: Sequence[Any], kind: Any, storage: Any) -> Any:
    column = _plain_column(values, kind, storage)
    if column is not None:
        return column
    if isinstance(kind, types.StructType) and len(kind) and all(type(value) is tuple for value in values):
        return _arrow_rows(values, kind, storage)
    values = list(map(LocalDataToArrowConversion._create_converter(kind), values))
    try:
        return pa.array(values, type=storage)
    except pa.ArrowInvalid:
        return pa.array(values).cast(storage)


def _arrow_rows(rows: Sequence[Any], kind: Any, storage: Any) -> Any:
    """A field at a time, which is several times as fast."""
    for length in set(map(len, rows)) - {len(kind)}:
        raise ValueError(f"{length} values were given for the {len(kind)} fields of {kind.simpleString()}")
    fields = zip(zip(*rows), kind.fields, storage)
    columns = [arrow_column(values, field.dataType, stored.type) for values, field, stored in fields]
    return pa.StructArray.from_arrays(columns, fields=list(storage))
