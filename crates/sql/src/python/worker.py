"""A Firesteel worker, which runs Python UDFs for one task at a time. The other end of its standard input is worker.rs.

A request is a header, a pickled function if that is new to the task, and an Arrow stream of the arguments.
A reply is a traceback or nothing, and then an Arrow stream of the results or nothing.
"""

from __future__ import annotations

import decimal
import functools
import importlib
import math
import os
import pickle
import select
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from pyspark.sql import types
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion
from pyspark.sql.pandas.types import _create_converter_from_pandas, _create_converter_to_pandas, from_arrow_type
from pyspark.util import PythonEvalType

MAX_MESSAGE_CHARS = 1000
MAX_FRAMES = 12
INTEGER_BITS = {types.ByteType: 8, types.ShortType: 16, types.IntegerType: 32, types.LongType: 64}
# Results of just these classes need no coercion.
PLAIN = {types.StringType: str, types.DoubleType: float, types.BooleanType: bool} | dict.fromkeys(INTEGER_BITS, int)


def spark_type(array: Any) -> Any:
    return from_arrow_type(array.type, prefer_timestamp_ntz=True)


def python_values(array: Any) -> list[Any]:
    is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    if pa.types.is_string(array.type) or (is_number and not array.null_count):
        # Several times as fast as `to_pylist`.
        return list(array.to_numpy(zero_copy_only=False).tolist())
    return list(map(ArrowTableToRowsConversion._create_converter(spark_type(array)), array.to_pylist()))


def java_text(value: Any) -> str:
    """What Java's `toString` gives, where that can be of use to anyone."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list):
        return f"[{', '.join(map(java_text, value))}]"
    if isinstance(value, (str, int, decimal.Decimal)):
        return str(value)
    if not isinstance(value, float):
        raise TypeError(f"a UDF whose type is string gave a {type(value).__name__}; give it another returnType")
    if not math.isfinite(value):
        return repr(float(value)).replace("nan", "NaN").replace("inf", "Infinity")
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    digits, _, exponent = f"{decimal.Decimal(repr(float(value))).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def from_pickled(value: Any, kind: Any) -> Any:
    """A result as Spark takes it from a pickle: one of the wrong class is NULL, and an integer wraps around."""
    if value is None:
        return None
    if type(value).__module__ == "numpy" and not isinstance(value, (float, str)):
        raise TypeError(f"a UDF gave a numpy.{type(value).__name__}; turn it into a Python value, as .item() does")
    if isinstance(kind, types.StringType):
        return java_text(value)
    if bits := INTEGER_BITS.get(type(kind)):
        is_long = isinstance(value, int) and not isinstance(value, bool) and -(2**63) <= value < 2**63
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) if is_long else None
    if isinstance(kind, types.DecimalType):
        context = decimal.Context(prec=kind.precision, rounding=decimal.ROUND_HALF_UP)
        step = decimal.Decimal(f"1E-{kind.scale}")
        is_number = isinstance(value, decimal.Decimal) and not value.is_nan()
        return value.quantize(step, context=context) if is_number else None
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
            raise ValueError(f"a UDF gave {len(value)} values for the {len(kind)} fields of {kind.simpleString()}")
        return tuple(from_pickled(item, field.dataType) for item, field in zip(value, kind.fields))
    if isinstance(kind, (types.FloatType, types.DoubleType)):
        return value if isinstance(value, float) else None
    if isinstance(kind, types.BooleanType):
        return value if isinstance(value, bool) else None
    # `toInternal` has made numbers of dates, times and intervals.
    return None if isinstance(kind, types.NullType) else value


def pickled_results(values: list[Any], kind: Any, storage: Any) -> Any:
    return pa.array([from_pickled(kind.toInternal(value), kind) for value in values], type=storage)


def arrow_results(values: list[Any], kind: Any, storage: Any) -> Any:
    values = list(map(LocalDataToArrowConversion._create_converter(kind), values))
    try:
        return pa.array(values, type=storage)
    except pa.ArrowInvalid:
        return pa.array(values).cast(storage)


def to_pandas(array: Any, name: str, zone: str) -> Any:
    options = {"date_as_object": True, "coerce_temporal_nanoseconds": True}
    series = array.to_pandas(**options, integer_object_nulls=pa.types.is_nested(array.type)).rename(name)
    return _create_converter_to_pandas(spark_type(array), timezone=zone, struct_in_pandas="dict")(series)


def from_pandas(series: Any, kind: Any, storage: Any, zone: str) -> Any:
    import pandas

    if isinstance(series.dtype, pandas.CategoricalDtype):
        series = series.astype(series.dtype.categories.dtype)
    series = _create_converter_from_pandas(kind, timezone=zone)(series)
    mask = None if hasattr(series.array, "__arrow_array__") else series.isnull()
    try:
        array = pa.Array.from_pandas(series, mask=mask, type=storage)
    except pa.ArrowInvalid:
        array = pa.Array.from_pandas(series, mask=mask).cast(storage)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


@functools.lru_cache(maxsize=1)
def unpacked(files: tuple[tuple[str, bytes], ...]) -> str:
    """A folder with the files that came with a function."""
    folder = tempfile.mkdtemp(prefix="python-files-", dir=sys.argv[1])
    for name, content in files:
        os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
        with open(os.path.join(folder, name), "wb") as file:
            file.write(content)
    return folder


class Function:
    """What udf.py of the launcher has pickled."""

    def __init__(self, pickled: bytes) -> None:
        parcel = pickle.loads(pickled)
        own_version = f"{sys.version_info.major}.{sys.version_info.minor}"
        if parcel["python"] != own_version:
            raise RuntimeError(f"the program runs on Python {parcel['python']}, but an executor has {own_version}")
        folder = unpacked(parcel["files"]) if parcel["files"] else parcel["files_folder"]
        paths = [path.replace(parcel["files_folder"], folder) for path in parcel["search_path"]]
        sys.path[:] = dict.fromkeys(paths + sys.path)
        importlib.invalidate_caches()
        os.environ.update(parcel["environment"])
        SparkFiles._is_running_on_worker = True
        SparkFiles._root_directory = folder
        self.eval_type = parcel["eval_type"]
        self.body, self.returns = pickle.loads(parcel["command"])

    def call(self, args: list[Any], rows: int, storage: Any, zone: str) -> Any:
        if self.eval_type == PythonEvalType.SQL_SCALAR_PANDAS_UDF:
            return self.call_on_series(args, rows, storage, zone)
        body: Callable[..., Any] = self.body
        # Unlike `map`, a comprehension does not take the function's StopIteration for the end of the rows.
        values = [body(*row) for row in zip(*map(python_values, args))] if args else [body() for _ in range(rows)]
        if set(map(type, values)) <= {PLAIN.get(type(self.returns)), type(None)}:
            try:
                return pa.array(values, type=storage)
            except (pa.ArrowInvalid, OverflowError):
                pass  # The two forms differ in what they make of an integer that does not fit.
        is_pickled = self.eval_type == PythonEvalType.SQL_BATCHED_UDF
        return (pickled_results if is_pickled else arrow_results)(values, self.returns, storage)

    def call_on_series(self, args: list[Any], rows: int, storage: Any, zone: str) -> Any:
        import pandas

        def argument(at: int, array: Any) -> Any:
            if not pa.types.is_struct(array.type):
                return to_pandas(array, f"_{at}", zone)
            fields = [to_pandas(values, field.name, zone) for values, field in zip(array.flatten(), array.type)]
            return pandas.concat(fields, axis=1)

        result = self.body(*(argument(at, array) for at, array in enumerate(args)))
        wanted = pandas.DataFrame if isinstance(self.returns, types.StructType) else pandas.Series
        if not isinstance(result, wanted):
            raise TypeError(f"this pandas UDF must give a pandas.{wanted.__name__}, not a {type(result).__name__}")
        if len(result) != rows:
            raise RuntimeError(f"a pandas UDF was given {rows} rows, but gave {len(result)}")
        if wanted is pandas.Series:
            return from_pandas(result, self.returns, storage, zone)
        is_named = any(isinstance(name, str) for name in result.columns)
        columns = [result[name] if is_named else result.iloc[:, at] for at, name in enumerate(self.returns.names)]
        fields = zip(columns, self.returns.fields, storage)
        arrays = [from_pandas(column, field.dataType, stored.type, zone) for column, field, stored in fields]
        return pa.StructArray.from_arrays(arrays, fields=list(storage))


def begin_task(task: int, stage: int, partition: int, attempt: int) -> None:
    context = TaskContext._getOrCreate()
    context._taskAttemptId = task
    context._stageId = stage
    context._partitionId = partition
    context._attemptNumber = attempt
    context._cpus = 1
    context._localProperties = {}
    context._resources = {}


def answer(header: bytes, pickled: bytes, arguments: bytes, functions: dict[int, Function]) -> Any:
    *numbers, zone = header.decode().split(" ")
    *task, number = map(int, numbers)
    if pickled:
        if number == 0:
            functions.clear()
            begin_task(*task)
        functions[number] = Function(pickled)
    *args, wanted = pa.ipc.open_stream(arguments).read_next_batch().columns
    batch = pa.record_batch([functions[number].call(args, len(wanted), wanted.type, zone)], names=["result"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def describe(error: BaseException) -> bytes:
    """The exception after its last frames, apart from those of this file."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != "<string>"]
    places = "".join(traceback.format_list(frames[-MAX_FRAMES:]))
    message = "".join(traceback.format_exception_only(error))[:MAX_MESSAGE_CHARS]
    return f"Traceback (most recent call last):\n{places}{message}".encode(errors="replace")


def receive(stream: BinaryIO) -> bytes:
    length = stream.read(8)
    if not length:
        os._exit(0)
    return stream.read(int.from_bytes(length, "little"))


def end_with_executor(line: socket.socket) -> None:
    hangups = select.poll()
    hangups.register(line, select.POLLHUP)
    hangups.poll()
    os._exit(0)


def main() -> None:
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=end_with_executor, args=[line], daemon=True).start()
    stream = line.makefile("rb")
    functions: dict[int, Function] = {}
    while True:
        request = [receive(stream) for _ in range(3)]
        try:
            reply = [b"", answer(request[0], request[1], request[2], functions)]
        except BaseException as error:  # noqa: BLE001
            reply = [describe(error), b""]
        for part in reply:
            line.sendall(len(part).to_bytes(8, "little"))
            line.sendall(part)


main()
