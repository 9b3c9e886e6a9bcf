"""The frames between a DataFrame and an RDD, each of which is an Arrow stream."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.serializers import BatchedSerializer, FramedSerializer
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_type

from firesteel_worker import coercions, columns


class _Rows(FramedSerializer):  # type: ignore[misc]
    def __init__(self, names: list[str], binary_as_bytes: bool) -> None:
        self.names = names
        self.binary_as_bytes = binary_as_bytes

    def loads(self, frame: bytes) -> list[Any]:
        batch = columns.decode(frame)
        return columns.python_rows(batch.columns, self.names, batch.num_rows, self.binary_as_bytes)


def reader(names: list[str], binary_as_bytes: bool) -> BatchedSerializer:
    """Gives a `Row` for each row."""
    return BatchedSerializer(_Rows(names, binary_as_bytes), BatchedSerializer.UNKNOWN_BATCH_SIZE)


def _storage(kind: Any) -> Any:
    """As the engine holds a type. Releases of pyspark differ in how they are told of a timestamp's zone."""
    if isinstance(kind, types.TimestampType):
        return pa.timestamp("us", "UTC")
    if isinstance(kind, types.YearMonthIntervalType):
        return pa.int32()
    if isinstance(kind, types.ArrayType):
        return pa.list_(_storage(kind.elementType))
    if isinstance(kind, types.MapType):
        return pa.map_(_storage(kind.keyType), _storage(kind.valueType))
    if isinstance(kind, types.StructType):
        return pa.struct([(field.name, _storage(field.dataType)) for field in kind.fields])
    return pa.string() if isinstance(kind, (types.CharType, types.VarcharType)) else to_arrow_type(kind)


class Writer(FramedSerializer):  # type: ignore[misc]
    """Takes tuples that have been through the schema's `toInternal`."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema

    def dumps(self, stream: Any) -> Any:
        return stream

    def dump_stream(self, records: Iterable[Any], output: Any) -> None:
        kinds = [field.dataType for field in self.schema.fields]
        storages = list(map(_storage, kinds))
        records = iter(records)
        # Rows may be large, so batches start small.
        count = 8
        while rows := list(itertools.islice(records, count)):
            self._check(rows)
            batch = list(map(coercions.internal_column, zip(*rows), kinds, storages)) or [[None] * len(rows)]
            streams = list(columns.encode_in_batches(batch)) if kinds else [columns.encode(batch)]
            super().dump_stream(streams, output)
            count = min(2 * count, columns.MAX_BATCH_ROWS) if len(streams) == 1 else max(count // len(streams), 1)

    def _check(self, rows: list[Any]) -> None:
        if None in rows:
            raise ValueError("a row of an RDD is None")
        for length in set(map(len, rows)) - {len(self.schema)}:
            raise ValueError(f"a row has {length} values, but its schema is {self.schema.simpleString()}")
