"""From a DataFrame to an RDD, and back. The rows stay on the executors."""

from __future__ import annotations

import functools
import json
import operator
from collections.abc import Callable
from typing import Any

from firesteel_worker import rows
from firesteel_worker.settings import AS_BYTES
from pyspark import RDD
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql.connect import functions, plan
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.types import DataType, StructType, _make_type_verifier

from firesteel_launcher.patching import patches
from firesteel_launcher.rdd_actions import as_texts
from firesteel_launcher.rdd_lineage import JavaRdd
from firesteel_launcher.rdd_requests import TYPE_URL
from firesteel_launcher.rdd_steps import as_frames


class _RowsOfRdd(plan.LogicalPlan):  # type: ignore[misc]
    def __init__(self, frames: JavaRdd, schema: str | None, text: dict[str, Any] | None = None) -> None:
        super().__init__(None)
        self._frames = frames
        self._message = {"rdd": frames.for_use(), "digest": frames.digest, "schema": schema, "text": text}
        # The server alone knows how long a query may still read it, and so need its broadcasts.
        frames.context.kept_broadcasts.update(frames.broadcasts())

    def plan(self, session: Any) -> Any:
        relation = self._create_proto_relation()
        relation.extension.type_url = TYPE_URL
        relation.extension.value = json.dumps(self._message).encode()
        return relation


def frame_of_rdd(session: Any, rdd: Any, schema: Any, sampling_ratio: float | None, verifies: bool) -> Any:
    if isinstance(schema, DataType):
        if verifies:
            verify = _make_type_verifier(schema, name=None if isinstance(schema, StructType) else "field value")
            rdd = rdd.map(lambda item: (verify(item), item)[1])
        if not isinstance(schema, StructType):
            rdd = rdd.map(lambda value: (value,))
            schema = StructType().add("value", schema)
    records, schema = SparkSession._createFromRDD(session, rdd, schema, sampling_ratio)
    return DataFrame(_RowsOfRdd(records._reserialize(rows.Writer(schema))._jrdd, schema.json()), session)


@patches(RDD)
class _RDD:
    def toDF(self: Any, schema: Any = None, sampleRatio: float | None = None) -> Any:
        return SparkSession.active().createDataFrame(self, schema, sampleRatio)


@patches(DataFrame)
class _DataFrame:
    @property
    def rdd(self: Any) -> Any:
        if "_rdd" not in vars(self):
            client = self._session.client
            relation = self._plan.plan(client).SerializeToString()
            frames = JavaRdd(self._sc._jsc, {"data_frame": {}}, attached=relation, keeps=self._plan, client=client)
            as_bytes = self._session.conf.get(AS_BYTES, "true").lower() == "true"
            self._rdd = RDD(frames, self._sc, rows.reader(self.columns, as_bytes))
        return self._rdd

    def toJSON(self: Any, use_unicode: bool = True) -> Any:
        texts = self.select(functions.to_json(functions.struct("*"))).rdd.map(operator.itemgetter(0))
        return texts if use_unicode else texts.map(str.encode)

    def foreach(self: Any, f: Callable[[Any], None]) -> None:
        self.rdd.foreach(f)

    def foreachPartition(self: Any, f: Callable[[Any], None]) -> None:
        self.rdd.foreachPartition(f)


def _json_records(rdd: Any, options: dict[str, str]) -> tuple[Any, dict[str, Any]]:
    # Like a line break, a tab may stand between JSON's tokens, and makes a string malformed.
    records = as_texts(rdd).map(lambda text: b"\t".join(text.splitlines()))
    return records, {"options": options, "first": "{}", "is_header": False}


def _csv_records(rdd: Any, options: dict[str, str]) -> tuple[Any, dict[str, Any]]:
    def one_line(text: bytes) -> bytes:
        line = text.rstrip(b"\r\n")
        if b"\n" in line or b"\r" in line:
            raise ValueError(f"reading CSV from an RDD takes one line in each item, but this has more: {text[:80]!r}")
        return line

    records = as_texts(rdd).map(one_line)
    comment = options.get("comment", "").encode()
    first = b"".join(records.filter(lambda text: text.strip() and not (comment and text.startswith(comment))).take(1))
    is_header = options.get("header", "").lower() == "true"
    if is_header:
        # As in Spark, since an RDD of several files has the header of each.
        records = records.filter(lambda text: text != first)
    return records, {"options": options, "first": first.decode(), "is_header": is_header}


def _also_of_rdds(read: Callable[..., Any], records_of: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(read)
    def _call(reader: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(path, RDD):
            return read(reader, path, *args, **kwargs)
        # The stock method notes the arguments in the reader, and then hands its plan to `_df`.
        reader._df = lambda source: source
        try:
            read(reader, [], *args, **kwargs)
        finally:
            del reader._df
        options = {key.lower(): value for key, value in reader._options.items() if value is not None}
        # Each item is one record, and is text already, whatever the file that it came from.
        options = {key: value for key, value in options.items() if key not in ("encoding", "charset", "multiline")}
        records, text = records_of(path, options)
        try:
            return reader._df(_RowsOfRdd(as_frames(records), reader._schema or None, text | {"format": read.__name__}))
        except AnalysisException as error:
            if error.getCondition() != "UNABLE_TO_INFER_SCHEMA":
                raise
        # Unlike a folder, an RDD may have no columns, as on a day with no events.
        empty_objects = as_texts(path).filter(bytes.strip).map(lambda _: ())
        return frame_of_rdd(reader._client, empty_objects, StructType(), None, verifies=False)

    return _call


DataFrameReader.json = _also_of_rdds(DataFrameReader.json, _json_records)
DataFrameReader.csv = _also_of_rdds(DataFrameReader.csv, _csv_records)
