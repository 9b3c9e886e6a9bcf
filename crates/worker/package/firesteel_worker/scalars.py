"""Runs the UDFs that give a value for each row or for each group."""

from __future__ import annotations

import collections
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy
import pandas
import pyarrow as pa

from firesteel_worker import coercions, columns
from firesteel_worker.call import Call

# Of pyspark's PythonEvalType, whose older releases lack some of these.
_PICKLED = 100
_PLAIN = (_PICKLED, 101)
_ITERATORS = (204, 251)
_AGGREGATES = (202, 252)
_ITERATOR_AGGREGATES = (217, 254)
_OF_ARROW = (250, 251, 252, 254)


def with_keywords(body: Callable[..., Any], keywords: Sequence[str]) -> Callable[..., Any]:
    """A function that gives its last arguments to `body` under these names."""
    if not keywords:
        return body
    count = len(keywords)
    return lambda *args: body(*args[:-count], **dict(zip(keywords, args[-count:])))


class _Run:
    def __init__(self, eval_type: int, body: Callable[..., Any], returns: Any, storage: Any, directions: Any) -> None:
        self._eval_type = eval_type
        self._body = with_keywords(body, directions["keywords"])
        self._returns = returns
        self._storage = storage
        self._zone = directions["zone"]

    def on_batch(self, batch: Any) -> Any:
        """Its last column is not an argument."""
        args = batch.columns[:-1]
        if self._eval_type in _PLAIN:
            return self._on_each_row(args, batch.num_rows)
        if self._eval_type in _AGGREGATES + _ITERATOR_AGGREGATES:
            return self._on_each_group(args[0])
        if self._eval_type in _ITERATORS:
            parts = [results for _, results in self.on_iterator([batch.select(range(len(args)))])]
        else:
            parts = [self._on_vectors(part.columns[:-1], part.num_rows) for part in columns.slices(batch)]
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)

    def _on_vectors(self, args: list[Any], rows: int) -> Any:
        results = self._column(self._body(*self._vectors(args)))
        if len(results) != rows:
            raise RuntimeError(f"a UDF was given {rows} rows, but gave {len(results)}")
        return results

    def _vectors(self, args: list[Any]) -> list[Any]:
        if self._eval_type in _OF_ARROW:
            return [columns.to_arrow(column, self._zone) for column in args]
        return [columns.to_pandas(column, f"_{at}", self._zone) for at, column in enumerate(args)]

    def _item(self, args: list[Any]) -> Any:
        """What an iterator gives for a batch."""
        vectors = self._vectors(args)
        return vectors[0] if len(vectors) == 1 else tuple(vectors)

    def _column(self, result: Any) -> Any:
        if self._eval_type in _OF_ARROW:
            return columns.whole(columns.expect(result, pa.Array, pa.ChunkedArray).cast(self._storage))
        return columns.from_pandas(result, self._returns, self._storage, self._zone)

    def _on_each_row(self, args: list[Any], rows: int) -> Any:
        body = self._body
        # Unlike `map`, a comprehension does not take the function's StopIteration for the end of the rows.
        if len(args) == 1:
            values = [body(value) for value in columns.python_values(args[0])]
        else:
            records = zip(*map(columns.python_values, args)) if args else itertools.repeat((), rows)
            values = [body(*record) for record in records]
        coerce = coercions.pickled_column if self._eval_type == _PICKLED else coercions.arrow_column
        return coerce(values, self._returns, self._storage)

    def _on_each_group(self, groups: Any) -> Any:
        values = []
        for start, end in itertools.pairwise(groups.offsets.to_pylist()):
            args = groups.values[start:end].flatten()
            if self._eval_type in _ITERATOR_AGGREGATES:
                values.append(self._body(iter([self._item(args)])))
            else:
                values.append(self._body(*self._vectors(args)))
        if self._eval_type in _OF_ARROW:
            return pa.array([it.as_py() if isinstance(it, pa.Scalar) else it for it in values], type=self._storage)
        return columns.from_series(pandas.Series(values, dtype=object), self._returns, self._storage, self._zone)

    def on_iterator(self, batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Runs of results, each after the number of its first row. No run has rows of two batches."""
        unanswered: collections.deque[int] = collections.deque()

        def items() -> Iterator[Any]:
            for part in itertools.chain.from_iterable(map(columns.slices, batches)):
                unanswered.append(part.num_rows)
                yield self._item(part.columns)

        remaining = items()
        answered = 0
        for result in self._body(remaining):
            results = self._column(result)
            while len(results):
                if not unanswered:
                    raise RuntimeError("an iterator UDF gave more rows than it had been given")
                count = min(len(results), unanswered[0])
                yield answered, results[:count]
                answered += count
                results = results[count:]
                unanswered[0] -= count
                if not unanswered[0]:
                    unanswered.popleft()
        if unanswered or next(remaining, None) is not None:
            raise RuntimeError(f"an iterator UDF gave only {answered} rows, which is fewer than its input has")


def load(eval_type: int, command: bytes) -> Callable[[Call], None]:
    body, returns = pickle.loads(command)

    def run(call: Call) -> None:
        first_input = columns.decode(call.first_input)
        function = _Run(eval_type, body, returns, first_input.columns[-1].type, call.directions)
        if call.directions["streaming"] is None:
            call.output(columns.encode([function.on_batch(first_input)]))
            return
        for first, results in function.on_iterator(map(columns.decode, call.inputs())):
            numbers = pa.array(numpy.arange(first, first + len(results), dtype=numpy.uint64))
            for stream in columns.encode_in_batches([numbers, results]):
                call.output(stream)

    return run
