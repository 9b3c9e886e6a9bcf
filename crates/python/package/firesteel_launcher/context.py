"""pyspark's own SparkContext, over a stand-in for the Java object behind it."""

from __future__ import annotations

import contextlib
import getpass
import importlib
import os
import sys
import threading
import time
import weakref
from typing import Any

import pyspark
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.core.broadcast import BroadcastPickleRegistry
from pyspark.errors import IllegalArgumentException
from pyspark.serializers import AutoBatchedSerializer, BatchedSerializer, CPickleSerializer
from pyspark.traceback_utils import CallSite, first_spark_call

from firesteel_launcher import hadoop, launch, log4j
from firesteel_launcher.client import Client, tag_for
from firesteel_launcher.control import Control, DriverError
from firesteel_launcher.java import JavaObject, Py4JJavaError
from firesteel_launcher.jvm import Gateway, JavaSparkConf, System
from firesteel_launcher.patching import patches
from firesteel_launcher.rdd_requests import Requests
from firesteel_launcher.shared_variables import JavaBroadcast, add_from_tasks
from firesteel_launcher.shipping import Shipping


class _LocalProperties(threading.local):
    def __init__(self) -> None:
        self.values: dict[str, str] = {}


class JavaSparkContext(JavaObject):
    """`sc._jsc`, and `sc._jsc.sc()` too. It owns the driver, and the clients of its sessions."""

    java_name = "org.apache.spark.SparkContext"

    def __init__(self, settings: dict[str, str]) -> None:
        self.control = Control()
        try:
            self._started = self.control.ask("start", settings=settings)
        except BaseException:
            self.control.close()
            raise
        self.settings: dict[str, str] = self._started["settings"]
        self.session_settings: dict[str, str] = self._started["session_settings"]
        self.properties = _LocalProperties()
        self._clients: weakref.WeakSet[Client] = weakref.WeakSet()
        self.requests = Requests(self.new_client)
        self.shipping = Shipping(self.requests, self.settings)
        # The broadcasts that DataFrames may need. They last until they are destroyed.
        self.kept_broadcasts: set[JavaBroadcast] = set()
        self._hadoop = hadoop.Configuration.of_context(self.settings, self._set_in_hadoop)
        self.checkpoint_dir: str | None = None
        self._start_millis = int(time.time() * 1000)
        self.settings.setdefault("spark.master", "local[*]")
        self.settings.setdefault("spark.app.name", "pyspark-shell")
        self.settings.setdefault("spark.app.id", f"local-{self._start_millis}")
        self.settings.setdefault("spark.app.startTime", str(self._start_millis))
        self.settings.setdefault("spark.submit.deployMode", "cluster" if launch.SOCKET else "client")
        # What `spark.conf.get` answers though the server has not been told.
        told = {*self._started["driver_keys"], *self.session_settings}
        self.unsent_settings = {key: value for key, value in self.settings.items() if key not in told}
        if not launch.SOCKET:
            warehouse = self.control.files("absolute", path="spark-warehouse")
            self.unsent_settings["spark.sql.warehouse.dir"] = f"file:{warehouse}"

    def new_client(self) -> Client:
        address, token = self._started["address"], self._started["token"]
        client = Client(address, token, lambda: self.properties.values, self.shipping.job_properties)
        self._clients.add(client)
        if self.session_settings:
            client.set_settings(self.session_settings)
        return client

    def _set_in_hadoop(self, key: str, value: str) -> None:
        setting = {f"spark.hadoop.{key}": value}
        earlier = {name: text for name, text in self.session_settings.items() if name.startswith("spark.hadoop.")}
        self.control.ask("configure_stores", settings=earlier | setting)
        for client in list(self._clients):
            client.set_settings(setting)
        self.session_settings.update(setting)

    def sc(self) -> JavaSparkContext:
        return self

    def stop(self) -> None:
        was_open = not self.control.is_closed
        if was_open and self.shipping.is_in_use and pyspark.accumulators._accumulatorRegistry:
            # The program may read them afterwards. If the driver has died, it must still be able to stop.
            with contextlib.suppress(DriverError):
                add_from_tasks(self.requests)
        self.control.close()
        if was_open:
            for client in list(self._clients):
                client.close()

    def isStopped(self) -> bool:
        return self.control.is_closed

    def version(self) -> str:
        return str(pyspark.__version__)

    def applicationId(self) -> str:
        return self.settings["spark.app.id"]

    def startTime(self) -> int:
        return self._start_millis

    def sparkUser(self) -> str:
        return os.environ.get("SPARK_USER") or getpass.getuser()

    def defaultParallelism(self) -> int:
        return int(self._started["parallelism"])

    def defaultMinPartitions(self) -> int:
        return min(self.defaultParallelism(), 2)

    def hadoopConfiguration(self) -> hadoop.Configuration:
        return self._hadoop

    def setLogLevel(self, level: str) -> None:
        if level.upper() not in log4j.LEVELS:
            raise IllegalArgumentException(f"the log level is {level!r}, but it must be one of {list(log4j.LEVELS)}")
        log4j.LogManager.getRootLogger().setLevel(log4j.LEVELS[level.upper()])

    def addFile(self, path: str, recursive: bool = False) -> None:
        source = hadoop.Path(path.removeprefix("local://"))
        files = source.getFileSystem(self._hadoop)
        if files.getFileStatus(source).isDirectory() and not recursive:
            raise Py4JJavaError("org.apache.spark.SparkException", f"{path} is a folder, and recursive is off")
        target = os.path.join(launch.FILES, source.getName())
        if os.path.abspath(path) != target:
            self.control.files("copy", source=str(files.makeQualified(source)), target=target)
        self.shipping.note_added_file()

    def broadcast(self, path: str) -> JavaBroadcast:
        return JavaBroadcast(self.shipping, path)

    def setCheckpointDir(self, path: str) -> None:
        self.checkpoint_dir = path

    def setCallSite(self, site: str | None) -> None:
        """Each request finds its own."""

    def setLocalProperty(self, key: str, value: str | None) -> None:
        if value is None:
            self.properties.values.pop(key, None)
        else:
            self.properties.values[key] = value

    def getLocalProperty(self, key: str) -> str | None:
        return self.properties.values.get(key)

    def setJobDescription(self, description: str | None) -> None:
        self.setLocalProperty("spark.job.description", description)

    def setInterruptOnCancel(self, interrupts: bool) -> None:
        self.setLocalProperty("spark.job.interruptOnCancel", str(interrupts).lower())

    def setJobGroup(self, group: str | None, description: str | None, interrupts: bool = False) -> None:
        self.setLocalProperty("spark.jobGroup.id", group)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interrupts)

    def clearJobGroup(self) -> None:
        self.setJobGroup(None, None)

    def getJobTags(self) -> set[str]:
        return set(filter(None, self.properties.values.get("spark.job.tags", "").split(",")))

    def addJobTag(self, tag: str) -> None:
        if not tag or "," in tag:
            raise IllegalArgumentException(f"the job tag {tag!r} must not be empty or hold a comma")
        self.setLocalProperty("spark.job.tags", ",".join(self.getJobTags() | {tag}))

    def removeJobTag(self, tag: str) -> None:
        self.setLocalProperty("spark.job.tags", ",".join(self.getJobTags() - {tag}))

    def clearJobTags(self) -> None:
        self.setLocalProperty("spark.job.tags", None)

    def cancelJobGroup(self, group: str) -> None:
        for client in list(self._clients):
            client.interrupt_tag(tag_for("group", group))

    def cancelJobsWithTag(self, tag: str) -> None:
        for client in list(self._clients):
            client.interrupt_tag(tag_for("job", tag))

    def cancelAllJobs(self) -> None:
        for client in list(self._clients):
            client.interrupt_all()


def _items(settings: dict[str, str], key: str) -> list[str]:
    return [item.strip() for item in settings.get(key, "").split(",") if item.strip()]


@patches(SparkContext)
class _SparkContext:
    def __init__(
        self: Any,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: list[str] | None = None,
        environment: dict[str, Any] | None = None,
        batchSize: int = 0,
        serializer: Any = None,
        conf: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self._callsite = first_spark_call() or CallSite(None, None, None)
        settings = System.spark_properties() | dict(conf.getAll() if conf is not None else [])
        named = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        settings |= {key: value for key, value in named.items() if value}
        with SparkContext._lock:
            SparkContext._ensure_initialized(self, gateway=Gateway())
            try:
                self._jsc = JavaSparkContext(settings)
            except BaseException as error:
                SparkContext._active_spark_context = None
                if isinstance(error, DriverError):
                    raise IllegalArgumentException(str(error)) from None
                raise
            settings = self._jsc.settings
            self._conf = SparkConf(_jconf=JavaSparkConf.holding(settings))
            self.master = settings["spark.master"]
            self.appName = settings["spark.app.name"]
            self.sparkHome = settings.get("spark.home")
            self.environment = self._jsc.shipping.environment = environment or {}
            self.pythonExec = sys.executable
            self.pythonVer = f"{sys.version_info.major}.{sys.version_info.minor}"
            self.profiler_collector = None
            self._python_includes = list[str]()
            self._batchSize = batchSize
            pickler = self._unbatched_serializer = serializer or CPickleSerializer()
            self.serializer = BatchedSerializer(pickler, batchSize) if batchSize else AutoBatchedSerializer(pickler)
            self._pickled_broadcast_vars = BroadcastPickleRegistry()
            self._encryption_enabled = False
            self._javaAccumulator = None
            self._temp_dir = launch.FOLDER
        log4j.configure(settings)
        for path in _items(settings, "spark.files"):
            self.addFile(path)
        for path in [*(pyFiles or []), *_items(settings, "spark.submit.pyFiles")]:
            self.addPyFile(path)
        importlib.invalidate_caches()

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        System.setProperty(key, value)

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        return System.getProperty(key)

    @property
    def uiWebUrl(self: Any) -> str | None:
        url: str | None = self._jsc._started["ui_url"]
        return url

    def getCheckpointDir(self: Any) -> str | None:
        path: str | None = self._jsc.checkpoint_dir
        return path


@patches(SparkFiles)
class _SparkFiles:
    @classmethod
    def getRootDirectory(cls) -> str:
        return launch.FILES
