"""Profiles a table, logs each check, and fails the run if one is broken."""

import logging
import sys

from pyspark.sql import Observation, SparkSession
from pyspark.sql import functions as F

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
logging.getLogger("py4j").setLevel(logging.ERROR)
log = logging.getLogger("quality")

spark = SparkSession.builder.appName("quality").master("local[2]").getOrCreate()
payments = spark.range(1, 501).select(
    F.when(F.col("id") % 125 == 0, 1).otherwise(F.col("id")).alias("id"),
    F.when(F.col("id") % 50 != 0, F.col("id") * 17 % 300 - 5).cast("double").alias("amount"),
    F.element_at(F.array(*map(F.lit, ["EUR", "USD", "GBP"])), (F.col("id") % 3 + 1).cast("int")).alias("currency"),
)
seen = Observation("load")
payments.observe(seen, F.count(F.lit(1)).alias("rows"), F.max("amount").alias("largest")).write.mode("overwrite").json(
    "checked"
)
log.info("loaded %s", seen.get)

payments.select("amount").summary("count", "min", "50%", "max").show()
print(payments.approxQuantile("amount", [0.25, 0.75], 0.0), round(payments.stat.corr("id", "amount"), 4))
payments.groupBy("currency").agg(
    F.round(F.stddev("amount"), 3), F.percentile_approx("amount", 0.9), F.median("amount")
).sort("currency").show()

checks = {
    "ids are unique": payments.groupBy("id").count().where(F.col("count") > 1),
    "amounts are in range": payments.where(~F.col("amount").between(0, 1000)),
    "currencies are known": payments.where(~payments.currency.isin("EUR", "USD", "GBP")),
    "no amount is NaN": payments.where(F.isnan("amount")),
}
broken = [name for name, offenders in checks.items() if not offenders.isEmpty()]
for name in checks:
    log.log(logging.ERROR if name in broken else logging.INFO, "%s: %d offenders", name, checks[name].count())
spark.stop()
if broken:
    sys.exit(f"{len(broken)} checks failed")
