"""SQLContext and HiveContext, over a session in place of their Java objects."""

from __future__ import annotations

from typing import Any

from pyspark import SparkContext
from pyspark.sql import HiveContext, SparkSession, SQLContext

from firesteel_launcher.patching import patches


@patches(SQLContext)
@patches(HiveContext)
class _SqlContext:
    def __init__(self: Any, sparkContext: Any, sparkSession: Any = None, *args: Any, **kwargs: Any) -> None:
        # Many programs pass a session as the context, which happens to work in classic Spark.
        self._sc = getattr(sparkContext, "sparkContext", sparkContext)
        self._jsc = self._sc._jsc
        self._jvm = self._sc._jvm
        self.sparkSession = sparkSession or SparkSession.builder.getOrCreate()

    @classmethod
    def getOrCreate(cls: Any, sc: Any = None) -> Any:
        return cls(sc or SparkContext.getOrCreate())

    @property
    def read(self: Any) -> Any:
        return self.sparkSession.read

    @property
    def readStream(self: Any) -> Any:
        return self.sparkSession.readStream

    @property
    def streams(self: Any) -> Any:
        return self.sparkSession.streams

    def tables(self: Any, dbName: str | None = None) -> Any:
        database = "" if dbName is None else " IN `{}`".format(dbName.replace("`", "``"))
        return self.sparkSession.sql(f"SHOW TABLES{database}")

    def tableNames(self: Any, dbName: str | None = None) -> list[str]:
        return [row.tableName for row in self.tables(dbName).collect()]

    def cacheTable(self: Any, tableName: str) -> None:
        self.sparkSession.catalog.cacheTable(tableName)

    def uncacheTable(self: Any, tableName: str) -> None:
        self.sparkSession.catalog.uncacheTable(tableName)

    def clearCache(self: Any) -> None:
        self.sparkSession.catalog.clearCache()

    def refreshTable(self: Any, tableName: str) -> None:
        self.sparkSession.catalog.refreshTable(tableName)
