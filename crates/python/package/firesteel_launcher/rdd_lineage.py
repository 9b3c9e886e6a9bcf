"""The stand-in for the Java object behind each RDD. The driver hears of one when its partitions are first needed."""

from __future__ import annotations

import itertools
import threading
import types
from collections.abc import Sequence
from typing import Any, BinaryIO

from pyspark import StorageLevel

from firesteel_launcher import shipping
from firesteel_launcher.client import Client, call_site
from firesteel_launcher.java import JavaObject, Py4JJavaError

_numbers = itertools.count()
# What Spark calls each step.
_KINDS = {
    "parallelize": "ParallelCollectionRDD",
    "files": "HadoopRDD",
    "data_frame": "MapPartitionsRDD",
    "map": "PythonRDD",
    "union": "UnionRDD",
    "union_by_partition": "PartitionerAwareUnionRDD",
    "coalesce": "CoalescedRDD",
    "partition_by": "ShuffledRDD",
    "repartition": "ShuffledRDD",
    "zip": "ZippedPartitionsRDD",
    "cartesian": "CartesianRDD",
}


class JavaRdd(JavaObject):
    java_name = "org.apache.spark.rdd.RDD"

    def __init__(
        self,
        context: Any,
        step: dict[str, Any],
        parents: Sequence[JavaRdd] = (),
        *,
        attached: bytes = b"",
        says: Any = None,
        keeps: Any = None,
        broadcasts: Sequence[Any] = (),
        client: Client | None = None,
    ) -> None:
        """`step` and `attached` define it. `says` stands for them in its digest, if they differ from run to run."""
        self.context = context
        self.site = call_site()
        # How many frames make one element, and what has placed the keys in their partitions.
        self.width = 1
        self.partitioner: Any = None
        self.digest = ""
        self._number = next(_numbers)
        self._step = step
        self._parents = parents
        self._attached = attached
        self._says = step if says is None else says
        self._keeps = keeps
        self._broadcasts = broadcasts
        self._client = client
        self._name: str | None = None
        self._lock = threading.RLock()
        self._partitions: int | None = None
        self._level = StorageLevel.NONE
        self._checkpoint_dir: str | None = None
        self._checkpoint_file: str | None = None
        self._is_locally_checkpointed = False
        self._has_run = False

    def __del__(self) -> None:
        if self._partitions is not None:
            self.context.requests.released_rdds.append(self._number)

    def define(self) -> int:
        """Tells the driver of it and of its ancestors, with no recursion. Gives its number of partitions."""
        pending = [self]
        while self._partitions is None:
            undefined = [parent for parent in pending[-1]._parents if parent._partitions is None]
            if undefined:
                pending.extend(undefined)
            else:
                pending.pop()._define_alone()
        return self._partitions

    def _define_alone(self) -> None:
        with self._lock:
            if self._partitions is not None:
                return
            arguments = {"rdd": self._number, "parents": [it.for_use() for it in self._parents], "step": self._step}
            answer = self.context.requests.ask("define", arguments, self.site, self._attached, self._client).value
            origin = (self._says, answer["digest"], [parent.digest for parent in self._parents])
            self.digest = f"{shipping.digest(repr(origin).encode()):016x}"
            self._partitions = answer["partitions"]
            self._attached = b""
            if self._level != StorageLevel.NONE:
                self._send_level()

    def for_use(self) -> int:
        """Its number, once it is ready to be read. A checkpoint is written first, so that every reader sees that."""
        self.define()
        with self._lock:
            if self._checkpoint_dir is not None and self._checkpoint_file is None:
                arguments = {"rdd": self._number, "folder": self._checkpoint_dir}
                self._checkpoint_file = self.context.requests.ask("checkpoint", arguments).value
                # An RDD that was made from this one earlier still reads its old lineage.
                self._broadcasts = self.broadcasts() if self._has_run else ()
                self._parents = ()
                self._send_level()
            self._has_run = True
        return self._number

    def frames(self, partitions: Sequence[int] | None = None) -> BinaryIO:
        """Runs a job for some partitions, or for all."""
        wanted = range(self.define()) if partitions is None else partitions
        frames: BinaryIO = self.context.requests.ask(
            "collect", {"rdd": self.for_use(), "partitions": list(wanted)}
        ).rest
        return frames

    def save(self, folder: str, form: Any) -> None:
        arguments = {
            "rdd": self.for_use(),
            "folder": folder,
            "form": form,
            "identity": f"{call_site()} ({self.digest})",
        }
        self.context.requests.ask("save", arguments)

    def _lineage(self) -> list[JavaRdd]:
        found: dict[int, JavaRdd] = {}
        pending = [self]
        while pending:
            rdd = pending.pop()
            if rdd._number not in found:
                found[rdd._number] = rdd
                pending.extend(rdd._parents)
        return list(found.values())

    def broadcasts(self) -> list[Any]:
        """Those that it needs to be computed."""
        return [broadcast for rdd in self._lineage() for broadcast in rdd._broadcasts]

    def _send_level(self) -> None:
        names = {(True, False): "MemoryOnly", (True, True): "MemoryAndDisk", (False, True): "DiskOnly"}
        level = names.get((self._level.useMemory, self._level.useDisk))
        self.context.requests.ask("persist", {"rdd": self._number, "level": level})

    def _set_level(self, level: Any) -> None:
        with self._lock:
            self._level = level
            if self._partitions is not None and not self.context.isStopped():
                self._send_level()

    # What follows is called by pyspark.

    def rdd(self) -> JavaRdd:
        return self

    asJavaRDD = rdd

    def id(self) -> int:
        return self._number

    def name(self) -> str | None:
        return self._name

    def setName(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        [kind] = self._step
        return f"{self._name or ''} {_KINDS[kind]}[{self._number}] at {self.site}".lstrip()

    def toDebugString(self) -> str:
        return "\n".join(f"({rdd.define()}) {rdd}" for rdd in self._lineage())

    def partitions(self) -> Any:
        return types.SimpleNamespace(size=self.define)

    def isBarrier(self) -> bool:
        return False

    def getResourceProfile(self) -> None:
        return None

    def cleanShuffleDependencies(self, blocking: bool) -> None:
        """A shuffle's files go with the last RDD that could read them."""

    def persist(self, level: Any) -> None:
        if self._level not in (StorageLevel.NONE, level) and not self._is_locally_checkpointed:
            message = "an RDD's storage level cannot be changed once it has one"
            raise Py4JJavaError("org.apache.spark.SparkUnsupportedOperationException", message)
        self._set_level(level)

    def unpersist(self, blocking: bool) -> None:
        self._set_level(StorageLevel.NONE)

    def storage_level(self) -> Any:
        return self._level

    def checkpoint(self) -> None:
        self._checkpoint_dir = self.context.checkpoint_dir
        if self._checkpoint_dir is None:
            raise Py4JJavaError("org.apache.spark.SparkException", "Checkpoint directory has not been set")

    def localCheckpoint(self) -> None:
        """The lineage stays, so that a lost executor does not fail the job as it would in Spark."""
        self._is_locally_checkpointed = True
        self._set_level(StorageLevel.MEMORY_AND_DISK)

    def isLocallyCheckpointed(self) -> bool:
        return self._is_locally_checkpointed

    def isCheckpointed(self) -> bool:
        return self._checkpoint_file is not None or (self._is_locally_checkpointed and self._has_run)

    def getCheckpointFile(self) -> Any:
        return types.SimpleNamespace(isDefined=lambda: bool(self._checkpoint_file), get=lambda: self._checkpoint_file)

    def union(self, *others: JavaRdd) -> JavaRdd:
        """If all are partitioned alike, so is their union. pyspark's `join` then needs no shuffle."""
        is_alike = self.partitioner is not None and all(other.partitioner == self.partitioner for other in others)
        union = JavaRdd(self.context, {"union_by_partition" if is_alike else "union": {}}, [self, *others])
        union.width = self.width
        union.partitioner = self.partitioner if is_alike else None
        return union

    def coalesce(self, partitions: int, shuffles: bool) -> JavaRdd:
        step = {"repartition" if shuffles else "coalesce": {"partitions": partitions}}
        coalesced = JavaRdd(self.context, step, [self])
        coalesced.width = self.width
        return coalesced

    def partitionBy(self, partitioner: tuple[int, int]) -> JavaRdd:
        shuffled = JavaRdd(self.context, {"partition_by": {"partitions": partitioner[0]}}, [self])
        shuffled.partitioner = partitioner
        return shuffled

    def _pair(self, kind: str, other: JavaRdd) -> JavaRdd:
        pairs = JavaRdd(self.context, {kind: {"widths": [self.width, other.width]}}, [self, other])
        pairs.width = self.width + other.width
        return pairs

    def zip(self, other: JavaRdd) -> JavaRdd:
        return self._pair("zip", other)

    def cartesian(self, other: JavaRdd) -> JavaRdd:
        return self._pair("cartesian", other)
