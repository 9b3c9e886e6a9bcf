"""Spending by department and quarter, wide for finance and long for the warehouse."""

from decimal import Decimal

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

with SparkSession.builder.appName("budget").getOrCreate() as spark:
    rows = [(["hr", "it", "sales"][n % 3], f"2025-{n % 12 + 1:02}-15", Decimal(n * 131 % 997) / 4) for n in range(31)]
    spend = spark.createDataFrame(rows, "dept string, booked string, amount decimal(10,2)")
    spend = spend.withColumn("quarter", F.concat(F.lit("Q"), F.quarter(F.to_date("booked", "yyyy-MM-dd"))))

    wide = spend.groupBy("dept").pivot("quarter").sum("amount").na.fill(0).orderBy("dept")
    wide.show()
    wide.printSchema()
    spend.groupBy("quarter").pivot("dept", ["it", "hr"]).agg(
        F.count("amount").alias("n"), F.max("amount").alias("top")
    ).sort("quarter").show()
    wide.unpivot("dept", ["Q1", "Q2"], "quarter", "amount").orderBy("dept", "quarter").show()
    wide.selectExpr("dept", "stack(2, 'H1', Q1 + Q2, 'H2', Q3 + Q4) as (half, amount)").orderBy(1, 2).show()
    totals = spend.rollup("dept", "quarter").agg(F.format_number(F.sum("amount"), 1).alias("total"), F.grouping_id())
    totals.orderBy(F.col("dept").asc_nulls_last(), F.col("quarter").asc_nulls_last()).show(30)
    spend.stat.crosstab("dept", "quarter").orderBy("dept_quarter").show()
