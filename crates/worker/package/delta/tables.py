"""DeltaTable. A program's Columns and DataFrames are sent as they are, and all else as SQL."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from pyspark.errors import AnalysisException, UnsupportedOperationException

# Programs get these through `from delta.tables import *`.
from pyspark.sql import Column, DataFrame, SparkSession, functions  # noqa: F401
from pyspark.sql.types import DataType, StructField, StructType  # noqa: F401

from delta import _sql
from delta._builders import DeltaMergeBuilder, DeltaOptimizeBuilder, DeltaTableBuilder, refuse
from delta._requests import Clause, assignments_of, change_rows, condition_of


@dataclass
class IdentityGenerator:
    """Programs import this, though `addColumn` refuses an identity column."""

    start: int = 1
    step: int = 1


class DeltaTable:
    """A Delta table, by its path or its name."""

    def __init__(self, spark: SparkSession, name: str, frame: DataFrame, alias: str | None = None) -> None:
        self._spark = spark
        self._name = name
        self._frame = frame
        self._alias = alias

    @classmethod
    def forPath(cls, sparkSession: SparkSession, path: str, hadoopConf: dict[str, str] | None = None) -> DeltaTable:
        if hadoopConf:
            refuse("hadoopConf for one table")
        path = os.fspath(path)
        if not cls.isDeltaTable(sparkSession, path):
            raise AnalysisException(f"[DELTA_MISSING_DELTA_TABLE] `{path}` is not a Delta table.")
        return cls(sparkSession, _sql.path(path), sparkSession.read.format("delta").load(path))

    @classmethod
    def forName(cls, sparkSession: SparkSession, tableOrViewName: str) -> DeltaTable:
        name = _sql.table_name(tableOrViewName)
        try:
            sparkSession.sql(f"DESCRIBE HISTORY {name} LIMIT 0")
        except (AnalysisException, UnsupportedOperationException) as error:
            if isinstance(error, UnsupportedOperationException) and "only for Delta tables" not in str(error):
                raise
            raise AnalysisException(f"[DELTA_MISSING_DELTA_TABLE] {name} is not a Delta table. {error}") from None
        # It must stay the same table after USE.
        if _sql.lacks_database(name):
            name = f"{_sql.name(sparkSession.catalog.currentDatabase())}.{name}"
        return cls(sparkSession, name, sparkSession.table(name))

    @classmethod
    def isDeltaTable(cls, sparkSession: SparkSession, identifier: str) -> bool:
        """Whether a path is the folder of a Delta table."""
        return bool(sparkSession.catalog.tableExists(_sql.path(os.fspath(identifier))))

    @classmethod
    def _builder(cls, spark: SparkSession | None, start: str, must_exist: bool = False) -> DeltaTableBuilder:
        return DeltaTableBuilder(cls, spark or SparkSession.active(), start, must_exist)

    @classmethod
    def create(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder:
        return cls._builder(sparkSession, "CREATE TABLE")

    @classmethod
    def createIfNotExists(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder:
        return cls._builder(sparkSession, "CREATE TABLE IF NOT EXISTS")

    @classmethod
    def createOrReplace(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder:
        return cls._builder(sparkSession, "CREATE OR REPLACE TABLE")

    @classmethod
    def replace(cls, sparkSession: SparkSession | None = None) -> DeltaTableBuilder:
        return cls._builder(sparkSession, "CREATE OR REPLACE TABLE", must_exist=True)

    def toDF(self) -> DataFrame:
        return self._frame

    def alias(self, aliasName: str) -> DeltaTable:
        return DeltaTable(self._spark, self._name, self._frame.alias(aliasName), aliasName)

    def _change(self, condition: Any, clause: Clause) -> None:
        change_rows(self, None, functions.lit(True) if condition is None else condition_of(condition), [clause])

    def delete(self, condition: Any = None) -> None:
        self._change(condition, Clause("match_actions", "DELETE"))

    def update(self, condition: Any = None, set: Any = None) -> None:
        self._change(condition, Clause("match_actions", "UPDATE", assignments=assignments_of(set, "set")))

    def merge(self, source: DataFrame, condition: Any) -> DeltaMergeBuilder:
        if not isinstance(source, DataFrame):
            raise TypeError(f"'source' must be a DataFrame, and not {type(source).__name__}")
        return DeltaMergeBuilder(self, source, condition_of(condition), [], False)

    def history(self, limit: int | None = None) -> DataFrame:
        return self._spark.sql(f"DESCRIBE HISTORY {self._name}" + ("" if limit is None else f" LIMIT {limit:d}"))

    def detail(self) -> DataFrame:
        return self._spark.sql(f"DESCRIBE DETAIL {self._name}")

    def optimize(self) -> DeltaOptimizeBuilder:
        return DeltaOptimizeBuilder(self, [])

    def vacuum(self, retentionHours: float | None = None) -> DataFrame:
        retain = "" if retentionHours is None else f" RETAIN {retentionHours:f} HOURS"
        return self._spark.sql(f"VACUUM {self._name}{retain}")

    def restoreToVersion(self, version: int) -> DataFrame:
        return self._spark.sql(f"RESTORE {self._name} TO VERSION AS OF {version:d}")

    def restoreToTimestamp(self, timestamp: str) -> DataFrame:
        return self._spark.sql(f"RESTORE {self._name} TO TIMESTAMP AS OF {_sql.string(timestamp)}")

    def upgradeTableProtocol(self, readerVersion: int, writerVersion: int) -> None:
        versions = f"'delta.minReaderVersion' = '{readerVersion:d}', 'delta.minWriterVersion' = '{writerVersion:d}'"
        self._spark.sql(f"ALTER TABLE {self._name} SET TBLPROPERTIES ({versions})")

    def addFeatureSupport(self, featureName: str) -> None:
        feature = _sql.string(f"delta.feature.{featureName}")
        self._spark.sql(f"ALTER TABLE {self._name} SET TBLPROPERTIES ({feature} = 'supported')")

    @classmethod
    def convertToDelta(cls, *args: Any, **kwargs: Any) -> DeltaTable:
        refuse("DeltaTable.convertToDelta")

    def generate(self, mode: str) -> None:
        refuse("DeltaTable.generate")

    def dropFeatureSupport(self, *args: Any, **kwargs: Any) -> None:
        refuse("DeltaTable.dropFeatureSupport")

    def clone(self, *args: Any, **kwargs: Any) -> DeltaTable:
        refuse("DeltaTable.clone")

    cloneAtVersion = cloneAtTimestamp = clone
