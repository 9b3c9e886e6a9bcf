"""Runs the functions that give rows for whole partitions or groups: `mapInPandas`, `applyInPandas` and their kin."""

from __future__ import annotations

import inspect
import itertools
import operator
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy
import pandas
import pyarrow as pa

from firesteel_worker import columns, settings
from firesteel_worker.call import Call

# Of pyspark's PythonEvalType, whose older releases lack some of these.
_OF_PARTITIONS = (205, 207)
_OF_COGROUPS = (206, 210)
_OF_GROUPS_IN_BATCHES = (215, 216)
_OF_ARROW = (207, 209, 210, 215)


def _pieces_of_groups(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Slices of the batches, each after the number of its group. The last column says where a group starts."""
    group = 0
    for batch in batches:
        starts = numpy.flatnonzero(batch.columns[-1].to_numpy(zero_copy_only=False)).tolist()
        for number, (start, end) in enumerate(itertools.pairwise([0, *starts, batch.num_rows])):
            group += number > 0
            if start < end:
                yield group, batch.slice(start, end - start)


class _Run:
    def __init__(self, eval_type: int, body: Callable[..., Any], returns: Any, storage: Any, zone: str) -> None:
        self._eval_type = eval_type
        self._is_arrow = eval_type in _OF_ARROW
        self._body = body
        self._returns = returns
        self._storage = storage
        self._zone = zone

    def on_partition(self, batches: Iterable[Any]) -> Iterator[Any]:
        results = self._body(self._batch(batch.column(0)) for batch in batches)
        return map(self._rows, columns.expect(results, Iterable))

    def on_groups(self, batches: Iterable[Any], key_count: int) -> Iterator[Any]:
        sides = 2 if self._eval_type in _OF_COGROUPS else 1
        takes_key = len(inspect.getfullargspec(self._body).args) > sides
        for _, numbered in itertools.groupby(_pieces_of_groups(batches), operator.itemgetter(0)):
            pieces = map(operator.itemgetter(1), numbered)
            first = next(pieces)
            key = [tuple(map(self._first_value, first.columns[:key_count]))] if takes_key else []
            if self._eval_type in _OF_GROUPS_IN_BATCHES:
                inputs = (self._batch(piece.column(key_count)) for piece in itertools.chain([first], pieces))
                yield from map(self._rows, self._body(*key, inputs))
            else:
                yield self._rows(self._body(*key, *self._tables([first, *pieces], key_count, sides)))

    def _first_value(self, keys: Any) -> Any:
        if self._is_arrow:
            return columns.to_arrow(keys[:1], self._zone)[0]
        return columns.to_series(keys[:1], "key", self._zone).iloc[0]

    def _batch(self, rows: Any) -> Any:
        if self._is_arrow:
            return pa.RecordBatch.from_struct_array(columns.to_arrow(rows, self._zone))
        return columns.to_frame(rows, self._zone)

    def _tables(self, pieces: list[Any], key_count: int, sides: int) -> list[Any]:
        """A whole group, for each side. In a cogroup, a row is NULL on the side that it is not from."""
        tables = []
        for at in range(key_count, key_count + sides):
            table = self._batch(pa.concat_arrays([piece.column(at).drop_null() for piece in pieces]))
            tables.append(pa.Table.from_batches([table]) if self._is_arrow else table)
        return tables

    def _rows(self, result: Any) -> Any:
        is_of_partition = self._eval_type in _OF_PARTITIONS
        if not self._is_arrow:
            frame = columns.expect(result, pandas.DataFrame)
            return columns.from_frame(frame, self._returns, self._storage, self._zone, allows_more=is_of_partition)
        table = columns.expect(result, pa.RecordBatch, pa.Table)
        if not table.num_columns and not table.num_rows:
            return pa.array([], type=self._storage)
        by_name = settings.current.assigns_by_name and not is_of_partition
        columns.check_names(table.schema.names, self._returns, by_name)
        found = [table.column(name) for name in self._returns.names] if by_name else table.columns
        cast = [columns.whole(values.cast(field.type)) for values, field in zip(found, self._storage)]
        return columns.struct_of(cast, self._storage, table.num_rows)


def _joined(results: Iterable[Any]) -> Iterator[Any]:
    """The results of small groups, as full batches."""
    held: list[Any] = []
    rows = 0
    size = 0
    for result in results:
        held.append(result)
        rows += len(result)
        size += result.nbytes
        if 2 * rows >= columns.MAX_BATCH_ROWS or 2 * size >= columns.MAX_BATCH_BYTES or len(held) >= 1000:
            yield held[0] if len(held) == 1 else pa.concat_arrays(held)
            held = []
            rows = 0
            size = 0
    if held:
        yield pa.concat_arrays(held)


def load(eval_type: int, command: bytes) -> Callable[[Call], None]:
    body, returns = pickle.loads(command)

    def run(call: Call) -> None:
        storage = columns.decode(call.first_input).column(0).type
        function = _Run(eval_type, body, returns, storage, call.directions["zone"])
        batches = (part for stream in call.inputs() for part in columns.slices(columns.decode(stream)))
        if eval_type in _OF_PARTITIONS:
            results = function.on_partition(batches)
        else:
            results = _joined(function.on_groups(batches, call.directions["streaming"]["groups"]))
        for rows in results:
            for stream in columns.encode_in_batches([rows]):
                call.output(stream)

    return run
