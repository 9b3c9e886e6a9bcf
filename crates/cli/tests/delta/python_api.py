"""A program written for delta-spark, with nothing of Firesteel's in it. It writes in the working folder.

firesteel python python_api.py [Class.test ...]
"""

from __future__ import annotations

import os
import unittest
from datetime import datetime
from pathlib import Path
from typing import Any

import deltalake
from delta import DeltaTable, configure_spark_with_delta_pip
from delta.exceptions import ConcurrentAppendException
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, IntegerType, StringType, StructField, StructType

builder = (
    SparkSession.builder.appName("people")
    .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
    .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    .config("spark.databricks.delta.retentionDurationCheck.enabled", "false")
)
spark = configure_spark_with_delta_pip(builder).getOrCreate()

ANN, BOB, CY, DEE = (1, "Ann", "uk"), (2, "Bob", "us"), (3, "Cy", None), (4, "Dee", "us")
EVERYONE = [ANN, BOB, CY]


def people(*rows: tuple[Any, ...], more: str = "") -> Any:
    return spark.createDataFrame(list(rows), f"id INT, name STRING, country STRING{more}")


def rows_of(frame: Any) -> list[tuple[Any, ...]]:
    return sorted(map(tuple, frame.collect()), key=str)


class Case(unittest.TestCase):
    """Each test has a table of EVERYONE at a path, and a name that no table has."""

    def setUp(self) -> None:
        self.name = self.id().rpartition(".")[2]
        self.path = os.path.abspath(f"tables/{self.name}")
        people(*EVERYONE).write.format("delta").partitionBy("country").save(self.path)
        self.table = DeltaTable.forPath(spark, self.path)

    def read(self, **options: Any) -> Any:
        return spark.read.format("delta").options(**options).load(self.path)

    def write(self, frame: Any, mode: str, **options: Any) -> None:
        frame.write.format("delta").mode(mode).options(**options).save(self.path)

    def assert_rows(self, *rows: tuple[Any, ...]) -> None:
        self.assertEqual(rows_of(self.read()), list(rows))
        self.assertEqual(deltalake.DeltaTable(self.path).to_pyarrow_table(engine="datafusion").num_rows, len(rows))

    def operations(self) -> list[str]:
        return [commit.operation for commit in self.table.history().collect()]


class Opening(Case):
    def test_only_a_folder_with_a_log_is_a_delta_table(self) -> None:
        people(ANN).write.parquet("plain")
        paths = [self.path, f"{self.path}/", f"file://{self.path}", f"tables/{self.name}"]
        others = ["plain", "absent", f"{self.path}/country=uk"]
        self.assertEqual([DeltaTable.isDeltaTable(spark, path) for path in paths + others], [True] * 4 + [False] * 3)
        for path in ["plain", "absent"]:
            with self.assertRaisesRegex(AnalysisException, "is not a Delta table"):
                DeltaTable.forPath(spark, path)

    def test_by_name(self) -> None:
        people(ANN).write.format("delta").saveAsTable(self.name)
        people(ANN).write.format("parquet").saveAsTable("plain_table")
        for name in [self.name, f"default.{self.name}", f"spark_catalog.default.`{self.name}`"]:
            self.assertEqual(rows_of(DeltaTable.forName(spark, name).toDF()), [ANN])
        self.assertEqual(rows_of(DeltaTable.forName(spark, f"delta.`{self.path}`").toDF()), EVERYONE)
        for name in ["plain_table", "absent"]:
            with self.assertRaisesRegex(AnalysisException, "is not a Delta table"):
                DeltaTable.forName(spark, name)

    def test_a_table_stays_the_same_after_use(self) -> None:
        people(ANN, BOB).write.format("delta").saveAsTable(self.name)
        table = DeltaTable.forName(spark, self.name)
        spark.sql("CREATE DATABASE elsewhere")
        spark.sql("USE elsewhere")
        self.addCleanup(spark.sql, "USE default")
        people(ANN, BOB).write.format("delta").saveAsTable(self.name)
        table.delete("id = 1")
        self.assertEqual(rows_of(spark.table(f"default.{self.name}")), [BOB])
        self.assertEqual(rows_of(spark.table(f"elsewhere.{self.name}")), [ANN, BOB])

    def test_a_path_with_odd_characters(self) -> None:
        path = os.path.abspath("it's `odd` $here 100%")
        people(ANN, BOB).write.format("delta").save(path)
        table = DeltaTable.forPath(spark, path)
        table.delete("id = 1")
        self.assertEqual((rows_of(table.toDF()), table.history().count()), ([BOB], 2))

    def test_a_path_is_not_taken_for_a_variable(self) -> None:
        with self.assertRaisesRegex(ValueError, "variable"):
            DeltaTable.forPath(spark, "tables/${name}")

    def test_a_dataframe_follows_the_table(self) -> None:
        frame, cached, first = self.table.toDF(), self.read().cache(), self.read(versionAsOf=0)
        self.assertEqual([frame.count(), cached.count(), first.count()], [3, 3, 3])
        self.table.delete("id = 1")
        self.assertEqual([frame.count(), cached.count(), first.count()], [2, 2, 3])

    def test_a_star_import_gives_the_builders(self) -> None:
        from delta import tables

        for name in ["DeltaMergeBuilder", "DeltaTableBuilder", "DeltaOptimizeBuilder", "IdentityGenerator"]:
            self.assertTrue(hasattr(tables, name), name)


class Creating(Case):
    def test_every_part_of_the_builder(self) -> None:
        inner = StructType([StructField("a b", ArrayType(IntegerType()))])
        table = (
            DeltaTable.create(spark)
            .tableName(self.name)
            .location("located")
            .comment("Who's who")
            .addColumn("id", "BIGINT", nullable=False, comment="it's the key")
            .addColumn("price", dataType="DECIMAL(10, 2)")
            .addColumns([StructField("country", StringType()), StructField("inner", inner)])
            .partitionedBy("country")
            .property("delta.columnMapping.mode", "name")
            .property("team", "sales")
            .execute()
        )
        schema, detail = table.toDF().schema, table.detail().first()
        self.assertEqual(
            schema.simpleString(), "struct<id:bigint,price:decimal(10,2),country:string,inner:struct<a b:array<int>>>"
        )
        self.assertEqual((schema["id"].nullable, schema["id"].metadata), (False, {"comment": "it's the key"}))
        self.assertEqual((detail.description, detail.partitionColumns), ("Who's who", ["country"]))
        self.assertEqual(detail.properties["team"], "sales")
        self.assertTrue(detail.location.endswith("/located"), detail.location)
        with self.assertRaisesRegex(PySparkException, "(?i)null"):
            spark.sql(f"INSERT INTO {self.name} VALUES (NULL, 1, 'uk', NULL)")

    def test_over_a_table_that_exists(self) -> None:
        with self.assertRaises(AnalysisException):
            DeltaTable.create(spark).location(self.path).addColumn("id", "INT").execute()
        DeltaTable.createIfNotExists(spark).location(self.path).addColumns(people().schema).partitionedBy(
            "country"
        ).execute()
        self.assert_rows(*EVERYONE)
        named = DeltaTable.createIfNotExists().tableName(self.name).location(self.path).execute()
        self.assertEqual(rows_of(named.toDF()), EVERYONE)
        replaced = DeltaTable.replace(spark).location(self.path).addColumn("other", "DATE").execute()
        self.assertEqual((replaced.toDF().columns, replaced.toDF().count()), (["other"], 0))
        self.assertEqual(rows_of(self.read(versionAsOf=0)), EVERYONE)

    def test_replace_needs_a_table(self) -> None:
        with self.assertRaises(AnalysisException):
            DeltaTable.replace(spark).tableName(self.name).addColumn("id", "INT").execute()
        table = DeltaTable.createOrReplace(spark).tableName(self.name).addColumn("id", "INT").execute()
        self.assertEqual(table.toDF().columns, ["id"])


class Changing(Case):
    def test_delete(self) -> None:
        self.table.delete(F.col("country") != "uk")
        self.assert_rows(ANN, CY)
        self.table.delete(self.table.toDF()["id"] == 1)
        self.assert_rows(CY)
        self.table.delete()
        self.assert_rows()
        self.assertEqual(self.operations(), ["DELETE", "DELETE", "DELETE", "WRITE"])

    def test_update(self) -> None:
        self.table.update("id = 1", {"name": "country", "country": "name"})
        self.table.alias("p").update(F.col("p.id") == 2, {"p.name": F.upper("name")})
        self.table.update(set={"ID": F.col("id") + F.lit(10).cast("long")})
        self.assert_rows((11, "uk", "Ann"), (12, "BOB", "us"), (13, "Cy", None))
        self.assertEqual(self.operations(), ["UPDATE", "UPDATE", "UPDATE", "WRITE"])

    def test_update_with_a_udf(self) -> None:
        is_odd, backwards = F.udf(lambda id: id % 2 == 1, "boolean"), F.udf(lambda name: name[::-1])
        self.table.update(is_odd("id"), {"name": backwards("name")})
        self.assert_rows((1, "nnA", "uk"), BOB, (3, "yC", None))

    def test_update_a_nested_field(self) -> None:
        self.write(spark.sql("SELECT 1 id, struct(1 AS a, 2 AS b) s"), "overwrite", overwriteSchema=True)
        DeltaTable.forPath(spark, self.path).update(set={"s.b": "s.a + 6"})
        self.assert_rows((1, (1, 7)))

    def test_a_bad_update_changes_nothing(self) -> None:
        with self.assertRaisesRegex(AnalysisException, "absent"):
            self.table.update(set={"absent": "1"})
        with self.assertRaisesRegex(PySparkException, "DIVIDE_BY_ZERO"):
            self.table.update(set={"id": "6 div (id - 2)"})
        self.assertEqual(self.operations(), ["WRITE"])

    def test_upsert(self) -> None:
        source = people((2, "Rob", "fr"), DEE).select("country", "name", "id")
        merge = self.table.alias("t").merge(source.alias("s"), "t.id = s.id")
        counts = merge.whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()
        self.assert_rows(ANN, (2, "Rob", "fr"), CY, DEE)
        self.assertEqual(
            counts.first().asDict(),
            {"num_affected_rows": 2, "num_updated_rows": 1, "num_deleted_rows": 0, "num_inserted_rows": 1},
        )
        metrics = self.table.history(1).first().operationMetrics
        names = ["numTargetRowsUpdated", "numTargetRowsInserted", "numTargetRowsDeleted"]
        self.assertEqual([metrics.get(name) for name in names], ["1", "1", "0"])

    def test_every_clause(self) -> None:
        self.write(people((6, "Flo", "fr")), "append")
        source = people((1, "gone", None), (2, "Rob", None), DEE, (5, "Eve", "de"))
        (
            self.table.alias("t")
            .merge(source.alias("s"), F.expr("t.id = s.id"))
            .whenMatchedDelete("s.name = 'gone'")
            .whenMatchedUpdate(set={"name": F.concat("t.name", "s.name")})
            .whenNotMatchedInsertAll(F.col("s.country") == "us")
            .whenNotMatchedInsert(values={"id": "id", "name": F.lit("new")})
            .whenNotMatchedBySourceDelete("country = 'fr'")
            .whenNotMatchedBySourceUpdate(set={"country": "'none'"})
            .execute()
        )
        self.assert_rows((2, "BobRob", "us"), (3, "Cy", "none"), DEE, (5, "new", None))

    def test_merge_by_the_columns_of_dataframes(self) -> None:
        target, source = self.table.toDF(), people((2, "Rob", "us"))
        self.table.merge(source, target.id == source.id).whenMatchedUpdate(set={"name": source.name}).execute()
        self.assert_rows(ANN, (2, "Rob", "us"), CY)

    def test_merge_by_the_columns_of_aliased_dataframes(self) -> None:
        target, source = self.table.toDF(), people((2, "Rob", "us"))
        merge = self.table.alias("t").merge(source.alias("s"), target.id == source.id)
        merge.whenMatchedUpdate(set={"name": source.name}).execute()
        self.assert_rows(ANN, (2, "Rob", "us"), CY)

    def test_a_source_that_reads_the_target(self) -> None:
        updates = people((2, "Bob", "fr"), DEE)
        moved = updates.alias("u").join(self.table.toDF().alias("p"), "id").where("u.country <> p.country")
        staged = moved.selectExpr("NULL AS key", "u.*").union(updates.selectExpr("id AS key", "*"))
        (
            self.table.alias("p")
            .merge(staged.alias("s"), "p.id = key")
            .whenMatchedUpdate("p.country <> s.country", {"name": "'former'"})
            .whenNotMatchedInsert(values={"id": "s.id", "name": "s.name", "country": "s.country"})
            .execute()
        )
        self.assert_rows(ANN, (2, "Bob", "fr"), (2, "former", "us"), CY, DEE)

    def test_two_source_rows_for_one_are_refused(self) -> None:
        merge = self.table.alias("t").merge(people(ANN, ANN).alias("s"), "t.id = s.id")
        with self.assertRaisesRegex(PySparkException, "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE"):
            merge.whenMatchedUpdateAll().execute()
        merge.whenMatchedDelete().execute()
        self.assert_rows(BOB, CY)

    def test_a_merge_adds_columns_only_if_asked(self) -> None:
        source = people((*BOB, 40), more=", age INT").alias("s")
        merge = self.table.alias("t").merge(source, "t.id = s.id").whenMatchedUpdateAll()
        merge.execute()
        self.assert_rows(*EVERYONE)
        merge.withSchemaEvolution().execute()
        self.assert_rows((*ANN, None), (*BOB, 40), (*CY, None))
        self.assertEqual(self.read().columns, ["id", "name", "country", "age"])

    def test_a_table_that_was_opened_before_a_column_was_added(self) -> None:
        self.write(people((*DEE, 40), more=", age INT"), "append", mergeSchema=True)
        self.table.update("id = 4", {"name": "'Di'"})
        self.assert_rows((*ANN, None), (*BOB, None), (*CY, None), (4, "Di", "us", 40))

    def test_a_conflict_raises_deltas_own_exception(self) -> None:
        path, late = self.path, people(DEE).toArrow()

        def append_meanwhile(id: int) -> int:
            deltalake.write_deltalake(path, late, mode="append")
            return id

        source = people(BOB).withColumn("id", F.udf(append_meanwhile, "int")("id"))
        with self.assertRaises(ConcurrentAppendException):
            self.table.alias("t").merge(source.alias("s"), "t.id = s.id").whenMatchedDelete().execute()
        self.assert_rows(*EVERYONE, DEE)

    def test_merge_into(self) -> None:
        people(*EVERYONE).write.format("delta").saveAsTable(self.name)
        (
            people((2, "Rob", "us"), DEE)
            .alias("s")
            .mergeInto(self.name, F.expr(f"{self.name}.id = s.id"))
            .whenMatched()
            .update({"name": F.col("s.name")})
            .whenNotMatched()
            .insertAll()
            .whenNotMatchedBySource(F.col(f"{self.name}.id") == 1)
            .delete()
            .merge()
        )
        self.assertEqual(rows_of(spark.table(self.name)), [(2, "Rob", "us"), CY, DEE])


class Writing(Case):
    def test_modes(self) -> None:
        with self.assertRaisesRegex(AnalysisException, "already exists"):
            self.write(people(DEE), "error")
        self.write(people(DEE), "ignore")
        self.assert_rows(*EVERYONE)
        self.write(people(DEE).toDF("ID", "NAME", "Country").select("NAME", "Country", "ID"), "append")
        self.write(people((5, "Eve", "de")).drop("name"), "append")
        self.assert_rows(*EVERYONE, DEE, (5, None, "de"))
        self.write(self.read().where("id = 4"), "overwrite")
        self.assert_rows(DEE)
        self.assertEqual(self.table.detail().first().partitionColumns, ["country"])

    def test_merge_schema(self) -> None:
        older = people((*DEE, 40), more=", age INT")
        for mode in ["append", "overwrite"]:
            with self.assertRaisesRegex(AnalysisException, "mergeSchema"):
                self.write(older, mode)
        self.write(older, "append", mergeSchema="true")
        self.assert_rows((*ANN, None), (*BOB, None), (*CY, None), (*DEE, 40))
        with self.assertRaisesRegex(AnalysisException, "DELTA_FAILED_TO_MERGE_FIELDS"):
            self.write(people((*DEE, "old"), more=", age STRING"), "append", mergeSchema="true")

    def test_nested_fields_are_matched_by_name(self) -> None:
        self.write(spark.sql("SELECT struct(1 AS a, 2 AS b) s"), "overwrite", overwriteSchema=True)
        self.write(spark.sql("SELECT struct(4 AS b, 3 AS a) s"), "append")
        self.write(spark.sql("SELECT struct(6 AS c, 5 AS a) s"), "append", mergeSchema=True)
        self.assert_rows(((1, 2, None),), ((3, 4, None),), ((5, None, 6),))

    def test_overwrite_schema(self) -> None:
        other = spark.sql("SELECT 'x' AS id, 1 AS k")
        other.write.format("delta").mode("overwrite").option("overwriteSchema", True).partitionBy("k").save(self.path)
        self.assert_rows(("x", 1))
        self.assertEqual(rows_of(self.read(versionAsOf=0)), EVERYONE)

    def test_replace_where(self) -> None:
        with self.assertRaisesRegex(PySparkException, "DELTA_REPLACE_WHERE_MISMATCH"):
            self.write(people(ANN, DEE), "overwrite", replaceWhere="country = 'us'")
        self.write(people(DEE), "overwrite", replaceWhere="country = 'us'")
        self.assert_rows(ANN, CY, DEE)
        self.write(people(BOB), "overwrite", replaceWhere="id BETWEEN 2 AND 3")
        self.assert_rows(ANN, BOB, DEE)

    def test_replace_where_is_not_passed_over_by_a_write_that_replaces_the_table(self) -> None:
        people(*EVERYONE).write.format("delta").saveAsTable(self.name)
        with self.assertRaisesRegex(PySparkException, "replaces the whole table"):
            people(DEE).writeTo(self.name).using("delta").option("replaceWhere", "country = 'us'").createOrReplace()
        self.assertEqual(rows_of(spark.table(self.name)), EVERYONE)

    def test_a_batch_is_written_once(self) -> None:
        for version in [1, 1, 0, 2]:
            self.write(people(DEE), "append", txnAppId="loader", txnVersion=version)
        self.assert_rows(*EVERYONE, DEE, DEE)
        self.assertEqual(deltalake.DeltaTable(self.path).transaction_version("loader"), 2)

    def test_time_travel(self) -> None:
        self.table.delete()
        for version, day in enumerate([10, 20]):
            seconds = datetime.fromisoformat(f"2024-01-{day}T12:00:00Z").timestamp()
            os.utime(f"{self.path}/_delta_log/{version:020}.json", (seconds, seconds))
        self.assertEqual(rows_of(self.read(timestampAsOf="2024-01-15")), EVERYONE)
        for options in [{"versionAsOf": "2"}, {"timestampAsOf": "2024-01-01"}, {"timestampAsOf": "2024-02-01"}]:
            with self.assertRaises(AnalysisException):
                self.read(**options).collect()
        self.table.restoreToTimestamp("2024-01-15")
        self.assert_rows(*EVERYONE)

    def test_save_as_table(self) -> None:
        people(ANN).write.format("delta").partitionBy("country").saveAsTable(self.name)
        people(BOB).write.format("delta").mode("append").saveAsTable(self.name)
        people(CY).write.insertInto(self.name)
        self.assertEqual(rows_of(spark.table(self.name)), EVERYONE)
        people(DEE).write.format("delta").mode("overwrite").option("replaceWhere", "country = 'us'").saveAsTable(
            self.name
        )
        self.assertEqual(rows_of(spark.table(self.name)), [ANN, CY, DEE])
        spark.range(1).write.format("delta").mode("overwrite").option("overwriteSchema", True).saveAsTable(self.name)
        self.assertEqual(rows_of(spark.table(self.name)), [(0,)])
        self.assertEqual(rows_of(spark.read.option("versionAsOf", 0).table(self.name)), [ANN])

    def test_write_to(self) -> None:
        people(ANN).writeTo(self.name).using("delta").partitionedBy("country").tableProperty("team", "x").create()
        people(BOB, CY).writeTo(self.name).append()
        people(DEE).writeTo(self.name).overwritePartitions()
        self.assertEqual(rows_of(spark.table(self.name)), [ANN, CY, DEE])
        people(BOB).writeTo(self.name).overwrite(F.col("country") == "us")
        self.assertEqual(rows_of(spark.table(self.name)), EVERYONE)
        spark.range(1).writeTo(self.name).using("delta").createOrReplace()
        self.assertEqual(rows_of(spark.table(self.name)), [(0,)])
        self.assertEqual(DeltaTable.forName(spark, self.name).history().count(), 5)
        people(DEE).writeTo(f"delta.`{self.path}`").append()
        self.assert_rows(*EVERYONE, DEE)


class Maintaining(Case):
    def test_history(self) -> None:
        self.write(people(DEE), "append", userMetadata="late")
        self.table.delete("id = 1")
        self.table.update("id = 2", {"name": "'Rob'"})
        update, delete, append, _ = self.table.history().collect()
        self.assertEqual((append.version, append.readVersion, append.userMetadata), (1, 0, "late"))
        self.assertEqual((append.operationParameters["mode"], append.isBlindAppend), ("Append", True))
        self.assertEqual(append.operationMetrics["numOutputRows"], "1")
        self.assertEqual(delete.operationMetrics["numDeletedRows"], "1")
        self.assertEqual(update.operationMetrics["numUpdatedRows"], "1")
        self.assertEqual(self.table.history().agg(F.max("version")).first()[0], 3)
        self.assertEqual(rows_of(self.read(timestampAsOf=str(append.timestamp))), [*EVERYONE, DEE])

    def test_detail(self) -> None:
        detail = self.table.detail().first()
        size = sum(file.stat().st_size for file in Path(self.path).rglob("*.parquet"))
        self.assertEqual((detail.format, detail.numFiles, detail.sizeInBytes), ("delta", 3, size))
        self.assertEqual((detail.minReaderVersion, detail.minWriterVersion), (1, 2))
        self.assertEqual(detail.id, deltalake.DeltaTable(self.path).metadata().id)

    def test_optimize_and_vacuum(self) -> None:
        self.write(people(ANN, DEE), "append")
        metrics = self.table.optimize().where("country = 'us'").executeCompaction().first().metrics
        self.assertEqual((metrics.numFilesAdded, metrics.numFilesRemoved), (1, 2))
        self.table.optimize().executeZOrderBy("id", "name")
        self.table.vacuum()
        self.assertEqual(rows_of(self.read(versionAsOf=0)), EVERYONE)
        self.table.vacuum(0)
        self.assertEqual(len(list(Path(self.path).glob("country=*/*.parquet"))), 3)
        self.assert_rows(ANN, ANN, BOB, CY, DEE)

    def test_deltalake_compacts_a_null_partition_after_two_checkpoints(self) -> None:
        # The second checkpoint copies the NULL from the first. deltalake needs its key to be there still.
        spark.sql(f"ALTER TABLE delta.`{self.path}` SET TBLPROPERTIES (delta.checkpointInterval = 1)")
        self.write(people(CY), "append")
        self.assertEqual(deltalake.DeltaTable(self.path).optimize.compact()["numFilesRemoved"], 2)
        self.assert_rows(*EVERYONE, CY)

    def test_restore(self) -> None:
        self.table.delete("country = 'us'")
        metrics = self.table.restoreToVersion(0).first()
        self.assertEqual((metrics.num_restored_files, metrics.num_removed_files), (1, 0))
        self.assert_rows(*EVERYONE)
        self.assertEqual(self.operations(), ["RESTORE", "DELETE", "WRITE"])

    def test_upgrade_the_protocol(self) -> None:
        self.table.upgradeTableProtocol(1, 3)
        self.assertEqual(self.table.detail().first().minWriterVersion, 3)
        self.table.addFeatureSupport("timestampNtz")
        self.assertIn("timestampNtz", self.table.detail().first().tableFeatures)
        self.write(people(DEE), "append")
        self.assert_rows(*EVERYONE, DEE)


if __name__ == "__main__":
    unittest.main()
