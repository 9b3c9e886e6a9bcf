"""Where RDDs come from, and the Java classes through which pyspark adds a function or a shuffle to one."""

from __future__ import annotations

import os
import pathlib
import re
import types
from collections.abc import Sequence
from typing import Any

from firesteel_worker import lines, pickle_files
from pyspark import RDD, SparkContext, StorageLevel
from pyspark.serializers import NoOpSerializer, PairDeserializer, UTF8Deserializer

from firesteel_launcher import jvm, shipping
from firesteel_launcher.java import JavaObject, refuse
from firesteel_launcher.patching import patches
from firesteel_launcher.rdd_lineage import JavaRdd

# Spark's own threshold. A larger function is broadcast.
_MAX_INLINE_FUNCTION_BYTES = 1 << 20
# A function that names one of these gets a worker whose parent has imported them. Any other would import them itself.
_USES_ARROW = re.compile(rb"firesteel_worker\.rows|pandas|pyarrow")
# Hadoop's settings that would change which records a file has.
_INPUT_SETTINGS = ("textinputformat.record.delimiter", "mapreduce.input.fileinputformat.input.dir.recursive")


class PythonRDD(JavaObject):
    java_name = "org.apache.spark.api.python.PythonRDD"

    def __new__(cls, parent: JavaRdd, function: Any, keeps_partitioning: bool, is_barrier: bool) -> Any:
        command, broadcasts = function
        parent.context.shipping.begin_use()
        step = {"map": {"imports": "arrow" if _USES_ARROW.search(command) else "pyspark"}}
        packed = shipping.pack("rdds", 0, command)
        mapped = JavaRdd(
            parent.context, step, [parent], attached=packed, says=shipping.digest(command), broadcasts=broadcasts
        )
        mapped.partitioner = parent.partitioner if keeps_partitioning else None
        return mapped

    @staticmethod
    def readRDDFromFile(context: Any, path: str, partitions: int) -> JavaRdd:
        says = (shipping.digest(pathlib.Path(path).read_bytes()), partitions)
        rdd = JavaRdd(context, {"parallelize": {"path": path, "partitions": partitions}}, says=says)
        # pyspark is about to delete the file.
        rdd.define()
        return rdd

    @staticmethod
    def valueOfPair(rdd: JavaRdd) -> JavaRdd:
        return rdd

    @staticmethod
    def setupBroadcast(path: str) -> str:
        return path


def _function(
    command: bytes, environment: Any, includes: Any, python: str, version: str, broadcasts: Any, _: Any
) -> Any:
    return bytes(command), broadcasts


jvm.CLASSES.update(
    PythonRDD=PythonRDD,
    SimplePythonFunction=_function,
    PythonUtils=types.SimpleNamespace(getBroadcastThreshold=lambda _: _MAX_INLINE_FUNCTION_BYTES),
    PairwiseRDD=lambda rdd: types.SimpleNamespace(asJavaPairRDD=rdd.rdd),
    PythonPartitioner=lambda partitions, function_id: (partitions, function_id),
)


def as_frames(rdd: Any) -> JavaRdd:
    """Each item of a mapped RDD, which must be bytes, as a frame."""
    rdd._bypass_serializer = True
    frames: JavaRdd = rdd._jrdd
    return frames


def _files(context: Any, path: str, layout: Any, partitions: int | None) -> JavaRdd:
    for key in _INPUT_SETTINGS:
        if context._jsc.hadoopConfiguration().get(key) not in (None, "false", "\n"):
            refuse(f"the Hadoop setting {key}", "use spark.read, or a glob")
    step = {"path": os.fspath(path), "layout": layout, "partitions": partitions or context.defaultMinPartitions}
    rdd = JavaRdd(context._jsc, {"files": step})
    rdd.setName(step["path"])
    rdd.width = 2 if layout in ("whole_text", "whole_bytes") else 1
    return rdd


@patches(SparkContext)
class _SparkContext:
    def emptyRDD(self: Any) -> Any:
        return RDD(JavaRdd(self._jsc, {"parallelize": {"path": os.devnull, "partitions": 0}}), self, NoOpSerializer())

    def textFile(self, name: str, minPartitions: int | None = None, use_unicode: bool = True) -> Any:
        return RDD(_files(self, name, "lines", minPartitions), self, lines.reader(use_unicode))

    def wholeTextFiles(self, path: str, minPartitions: int | None = None, use_unicode: bool = True) -> Any:
        reader = PairDeserializer(UTF8Deserializer(use_unicode), UTF8Deserializer(use_unicode))
        return RDD(_files(self, path, "whole_text", minPartitions), self, reader)

    def binaryFiles(self, path: str, minPartitions: int | None = None) -> Any:
        reader = PairDeserializer(UTF8Deserializer(), NoOpSerializer())
        return RDD(_files(self, path, "whole_bytes", minPartitions), self, reader)

    def binaryRecords(self, path: str, recordLength: int) -> Any:
        return RDD(_files(self, path, {"records": recordLength}, 1), self, NoOpSerializer())

    def pickleFile(self, name: str, minPartitions: int | None = None) -> Any:
        pieces = RDD(_files(self, name, "pieces", minPartitions), self, NoOpSerializer())
        return RDD(as_frames(pieces.mapPartitions(pickle_files.read)), self)

    def union(self, rdds: Sequence[Any]) -> Any:
        if any(rdd._jrdd_deserializer != rdds[0]._jrdd_deserializer for rdd in rdds):
            rdds = [rdd._reserialize() for rdd in rdds]
        return RDD(JavaRdd.union(*(rdd._jrdd for rdd in rdds)), self, rdds[0]._jrdd_deserializer)

    def _getJavaStorageLevel(self, level: Any) -> Any:
        if not isinstance(level, StorageLevel):
            raise TypeError("storageLevel must be of type pyspark.StorageLevel")
        return level


_stock_memory_limit = RDD._memory_limit


@patches(RDD)
class _RDD:
    def _memory_limit(self: Any) -> int:
        """The MiB past which a worker spills. It looks only now and then, so it may have half as much again."""
        executors = self.ctx._jsc.shipping.executors
        limit = int(_stock_memory_limit(self))
        if executors["is_local"] or self.ctx._conf.contains("spark.python.worker.memory"):
            return limit
        return max(int(executors["task_memory"] / 3) >> 20, 32)

    def getStorageLevel(self: Any) -> Any:
        return self._jrdd.storage_level()


def _refusal(name: str, why: str) -> Any:
    return lambda *args, **kwargs: refuse(name, why)


for _name in ("sequenceFile", "hadoopFile", "hadoopRDD", "newAPIHadoopFile", "newAPIHadoopRDD"):
    setattr(SparkContext, _name, _refusal(f"SparkContext.{_name}", "Hadoop's input formats need a JVM"))
for _name in [name for name in vars(RDD) if name.startswith("saveAs") and ("Hadoop" in name or "Sequence" in name)]:
    setattr(RDD, _name, _refusal(f"RDD.{_name}", "Hadoop's output formats need a JVM"))
RDD.barrier = _refusal("RDD.barrier", "the scheduler does not start a stage's tasks together")
RDD.withResources = _refusal("RDD.withResources", "all executors are alike")
