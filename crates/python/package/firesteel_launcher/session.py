"""A Connect session that is also a classic SparkSession, and the builder that makes it."""

from __future__ import annotations

import decimal
import importlib
import os
from typing import Any, NoReturn

import numpy
import pandas
import pyarrow
import pyspark
import pyspark.sql
from pyspark import RDD, SparkConf, SparkContext
from pyspark.errors import IllegalArgumentException, PySparkRuntimeError, PySparkTypeError, PySparkValueError
from pyspark.errors.exceptions import captured
from pyspark.errors.exceptions import connect as connect_errors
from pyspark.sql import SparkSession
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.session import SparkSession as ConnectSession
from pyspark.sql.conversion import LocalDataToArrowConversion
from pyspark.sql.session import classproperty
from pyspark.sql.types import DataType, DecimalType, StructType, _make_type_verifier
from pyspark.sql.utils import to_str

from firesteel_launcher.dataframe import one_step
from firesteel_launcher.java import JavaObject
from firesteel_launcher.jvm import Package
from firesteel_launcher.log4j import LogManager
from firesteel_launcher.patching import patches
from firesteel_launcher.rdd_bridges import frame_of_rdd

_stock_converter = LocalDataToArrowConversion._create_converter


@patches(LocalDataToArrowConversion)
class _LocalData:
    @staticmethod
    def _create_converter(dataType: Any, *args: Any, **kwargs: Any) -> Any:
        """Classic Spark rounds a decimal's half away from zero, and Connect to the even digit."""
        convert = _stock_converter(dataType, *args, **kwargs)
        if not isinstance(dataType, DecimalType):
            return convert
        step = decimal.Decimal(f"1E-{dataType.scale}")
        context = decimal.Context(prec=dataType.precision, rounding=decimal.ROUND_HALF_UP)

        def rounded(value: Any) -> Any:
            is_number = isinstance(value, decimal.Decimal) and value.is_finite()
            return convert(value.quantize(step, context=context) if is_number else value)

        return rounded


class _Conf(RuntimeConf):  # type: ignore[misc]
    """Also knows the context's settings that never reach the server, such as those of a JVM."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.client)
        self._unsent: dict[str, str] = session._jsc.unsent_settings

    def set(self, key: str, value: Any) -> None:
        self._client.set_settings({key: to_str(value)})

    def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if key in self._unsent:
            return super().get(key, self._unsent[key])
        return super().get(key, *args, **kwargs)


class _InferenceSettings(JavaObject):
    """What classic PySpark reads to find the types of an RDD's rows. Older releases have a method for each."""

    java_name = "org.apache.spark.sql.internal.SQLConf"

    def __init__(self, conf: _Conf) -> None:
        self._conf = conf

    def getConfs(self, keys: list[str]) -> list[str]:
        return [self._conf.get(key) for key in keys]

    def _is_on(self, name: str) -> bool:
        return bool(self._conf.get(f"spark.sql.pyspark.{name}.enabled") == "true")

    def inferDictAsStruct(self) -> bool:
        return self._is_on("inferNestedDictAsStruct")

    def legacyInferArrayTypeFromFirstElement(self) -> bool:
        return self._is_on("legacy.inferArrayTypeFromFirstElement")

    def legacyInferMapStructTypeFromFirstItem(self) -> bool:
        return self._is_on("legacy.inferMapTypeFromFirstPair")


class Session(ConnectSession, SparkSession):  # type: ignore[misc]
    builder = classproperty(lambda cls: SparkSession.Builder())

    def __init__(self, sparkContext: Any, jsparkSession: Any = None, options: dict[str, Any] | None = None) -> None:
        """As in classic Spark, `SparkSession(sc)` is one more handle on the default session, if there is one."""
        default = ConnectSession._get_default_session()
        self._attach(sparkContext, default.client if default is not None else sparkContext._jsc.new_client())
        self._apply(options or {}, is_first=default is None)
        if default is None:
            ConnectSession._default_session = ConnectSession._active_session.session = self
            SparkSession._instantiatedSession = SparkSession._activeSession = self

    def _attach(self, context: Any, client: Any) -> None:
        self._sc = context
        self._jsc = context._jsc
        self._jvm = context._jvm
        self._jsparkSession = Package("SparkSession._jsparkSession")
        self._client = client
        self._session_id = client._session_id

    def _apply(self, options: dict[str, Any], is_first: bool = False) -> None:
        """A builder's settings, for a context that runs already."""
        # The warehouse and the metastore must be known before the catalog is turned on.
        for key, value in sorted(options.items(), key=lambda option: option[0] == "spark.sql.catalogImplementation"):
            if value is None or key in ("spark.master", "spark.app.name") or self.conf.get(key, None) == to_str(value):
                continue
            if key in ("spark.sql.warehouse.dir", "spark.sql.catalogImplementation") and not is_first:
                LogManager.getLogger("firesteel").warn(f"ignoring {key}, because a SparkSession has started")
            else:
                self.conf.set(key, value)

    def __del__(self) -> None:
        """The context closes the client, which other handles may share."""

    def __reduce__(self) -> NoReturn:
        raise PySparkRuntimeError(errorClass="CONTEXT_ONLY_VALID_ON_DRIVER", messageParameters={})

    def __repr__(self) -> str:
        return f"<pyspark.sql.session.SparkSession object at {id(self):#x}>"

    def newSession(self) -> Session:
        session = object.__new__(Session)
        session._attach(self._sc, self._jsc.new_client())
        return session

    def stop(self) -> None:
        if self._sc._jsc is not None:
            self._sc.stop()
            SparkSession._instantiatedSession = SparkSession._activeSession = None

    @property
    def version(self) -> str:
        return str(pyspark.__version__)

    @property
    def conf(self) -> _Conf:
        return _Conf(self)

    @property
    def _jconf(self) -> _InferenceSettings:
        return _InferenceSettings(self.conf)

    def addArtifacts(self, *path: str, pyfile: bool = False, archive: bool = False, file: bool = False) -> None:
        SparkSession.addArtifacts(self, *path, pyfile=pyfile, archive=archive, file=file)

    addArtifact = addArtifacts

    def createDataFrame(
        self, data: Any, schema: Any = None, samplingRatio: float | None = None, verifySchema: bool = True
    ) -> Any:
        if isinstance(schema, str):
            schema = self._parse_ddl(schema)
        if isinstance(data, RDD):
            return frame_of_rdd(self, data, schema, samplingRatio, verifySchema)
        if isinstance(data, pandas.DataFrame):
            try:
                return one_step(super().createDataFrame)(data, schema)
            except (PySparkTypeError, PySparkValueError, pyarrow.ArrowException):
                # Classic Spark, too, goes on without Arrow, which is stricter.
                schema = [str(name) for name in data.columns] if schema is None else schema
                data = data.astype(object).itertuples(index=False, name=None)
        if not isinstance(data, (pyarrow.Table, numpy.ndarray, pyspark.sql.DataFrame)):
            data = list(data)
            if isinstance(schema, DataType):
                if verifySchema:
                    verify = _make_type_verifier(schema, name=None if isinstance(schema, StructType) else "field value")
                    for row in data:
                        verify(row)
                if not isinstance(schema, StructType):
                    data = [(value,) for value in data]
                    schema = StructType().add("value", schema)
        return one_step(super().createDataFrame)(data, schema)


@patches(SparkSession)
class _SparkSession:
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(Session if cls is SparkSession else cls)


def _context_for(options: dict[str, Any]) -> Any:
    if "spark.remote" in options or "SPARK_REMOTE" in os.environ:
        raise IllegalArgumentException("spark.remote is not supported here: run a Connect client with plain python")
    conf = SparkConf()
    conf.setAll([(key, value) for key, value in options.items() if value is not None])
    return SparkContext.getOrCreate(conf)


@patches(SparkSession.Builder)
class _Builder:
    def getOrCreate(self: Any) -> Any:
        with self._lock:
            session = ConnectSession._get_default_session()
            if session is not None:
                session._apply(self._options)
                return session
            if SparkContext._active_spark_context is not None:
                return Session(_context_for(self._options), options=self._options)
            context = _context_for(self._options)
            try:
                return Session(context)
            except BaseException:
                # A context with a bad SQL setting could never have a session.
                context.stop()
                raise

    def create(self: Any) -> Any:
        with self._lock:
            default = ConnectSession._get_default_session()
            if default is None:
                return self.getOrCreate()
            session = default.newSession()
            session._apply(self._options)
            return session


# These Connect classes do not inherit from their classic namesakes, so they take their places, for `isinstance`.
for _module, _names in {
    "catalog": ["Catalog"],
    "group": ["GroupedData"],
    "observation": ["Observation"],
    "readwriter": ["DataFrameReader", "DataFrameWriter", "DataFrameWriterV2"],
}.items():
    for _name in _names:
        _class = getattr(importlib.import_module(f"pyspark.sql.connect.{_module}"), _name)
        setattr(importlib.import_module(f"pyspark.sql.{_module}"), _name, _class)
        setattr(pyspark.sql, _name, _class)
pyspark.sql.conf.RuntimeConfig = RuntimeConf

# Likewise for `except`.
for _name in [name for name in vars(captured) if name.endswith("Exception") and hasattr(connect_errors, name)]:
    setattr(captured, _name, getattr(connect_errors, _name))
captured.CapturedException = pyspark.sql.utils.CapturedException = connect_errors.SparkConnectGrpcException
