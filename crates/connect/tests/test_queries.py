"""What every supported client can do. It sends other messages for these from version to version."""

import datetime
import os

import pandas
import pyspark
import pytest
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.window import Window


def test_the_client_is_the_one_that_was_asked_for():
    assert pyspark.__version__ == os.environ.get("CLIENT_VERSION", "4.3.0")


def test_a_job_from_local_data_to_files_and_back(serve):
    spark = serve("--master", "local-cluster[2,1,256]").session()
    rows = [(1, "a", datetime.date(2026, 1, 31)), (2, "b", None), (3, "a", None)]
    orders = spark.createDataFrame(rows, "id long, shop string, day date")
    shops = spark.createDataFrame(pandas.DataFrame({"shop": ["a", "b"], "city": ["Oslo", "Rome"]}))
    joined = orders.join(shops, orders.shop == shops.shop).drop(shops.shop).withColumnsRenamed({"id": "number"})
    joined.write.partitionBy("city").parquet("out")
    spark.read.parquet("out").cache().createOrReplaceTempView("sales")

    found = spark.sql("SELECT * FROM sales WHERE number >= :least", {"least": 1})
    ranked = found.withColumn("rank", F.row_number().over(Window.partitionBy("city").orderBy(F.desc("number"))))

    assert ranked.orderBy("number").collect() == [(*rows[0], "Oslo", 2), (*rows[1], "Rome", 1), (*rows[2], "Oslo", 1)]
    assert found.groupBy("city").count().sort("city").toPandas().values.tolist() == [["Oslo", 2], ["Rome", 1]]
    assert spark.sql("SHOW TABLES").first().tableName == "sales"


def test_local_data_that_is_too_large_for_a_plan_is_uploaded(serve):
    spark = serve().session()
    spark.conf.set("spark.sql.session.localRelationCacheThreshold", 1 << 20)
    frame = spark.createDataFrame(pandas.DataFrame({"n": range(400_000)}))
    assert frame.agg(F.sum("n")).first()[0] == sum(range(400_000))
    assert frame.tail(2) == [(399_998,), (399_999,)]


def test_errors_are_the_exceptions_that_spark_raises(serve):
    spark = serve().session()
    with pytest.raises(AnalysisException, match=r"^\[UNRESOLVED_COLUMN"):
        spark.range(1).select("nope").collect()
    with pytest.raises(ParseException):
        spark.sql("SELECT 1 +")
    with pytest.raises(Exception, match="Structured Streaming is not supported") as refusal:
        spark.readStream.format("rate").load().collect()
    assert not isinstance(refusal.value, AnalysisException)
