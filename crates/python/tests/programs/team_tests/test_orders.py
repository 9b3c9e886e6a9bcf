import datetime

import pytest
from pyspark.errors import AnalysisException, PySparkTypeError
from pyspark.sql import Column, DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.testing import assertDataFrameEqual, assertSchemaEqual
from pyspark.sql.types import DateType, LongType, StringType, StructField, StructType


def latest(df):
    newest_first = Window.partitionBy("id").orderBy(F.col("day").desc())
    return df.withColumn("n", F.row_number().over(newest_first)).filter("n = 1").drop("n")


@pytest.fixture
def orders(spark):
    day = datetime.date
    return spark.createDataFrame(
        [
            Row(id=1, day=day(2026, 1, 1), state="new"),
            Row(id=1, day=day(2026, 1, 3), state="paid"),
            Row(id=2, day=day(2026, 1, 2), state=None),
        ]
    )


def test_the_fixture_gives_a_session(spark, orders):
    assert isinstance(spark, SparkSession) and isinstance(orders, DataFrame) and isinstance(orders.id, Column)
    assert SparkSession.getActiveSession() is spark and orders.sparkSession is spark


def test_latest_keeps_one_row_for_each_order(spark, orders):
    expected = spark.createDataFrame([(2, None), (1, "paid")], ["id", "state"])
    assertDataFrameEqual(latest(orders).select("id", "state"), expected)


def test_latest_keeps_the_schema(orders):
    fields = [StructField("id", LongType()), StructField("day", DateType()), StructField("state", StringType())]
    assertSchemaEqual(latest(orders).schema, StructType(fields))
    assert latest(orders).schema == orders.schema


def test_latest_needs_a_day(orders):
    with pytest.raises(AnalysisException, match="day"):
        latest(orders.drop("day"))


def test_rows_must_fit_their_schema(spark):
    with pytest.raises(PySparkTypeError):
        spark.createDataFrame([("one",)], "id int")


@pytest.mark.parametrize("form", ["parquet", "json", "csv"])
def test_round_trip(spark, orders, tmp_path, form):
    orders.write.format(form).save(str(tmp_path / "orders"))
    back = spark.read.format(form).schema(orders.schema).load(str(tmp_path / "orders"))
    assert sorted(back.collect()) == sorted(orders.collect())
