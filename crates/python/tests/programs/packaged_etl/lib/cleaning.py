from pyspark.sql import DataFrame
from pyspark.sql.functions import col, initcap, lower, regexp_extract, regexp_replace, sha2, trim, when

EMAIL = r"^[^@\s]+@[^@\s]+\.\w+$"


def snake_case(df: DataFrame) -> DataFrame:
    assert isinstance(df, DataFrame)
    return df.toDF(*[name.lower().replace(" ", "_") for name in df.columns])


def normalize(df: DataFrame, rules: dict) -> DataFrame:
    return (
        df.withColumn("full_name", initcap(trim(df.full_name)))
        .withColumn("email", when(col("email").rlike(EMAIL), lower(col("email"))))
        .withColumn("domain", regexp_extract("email", "@(.*)$", 1))
        .withColumn("phone", regexp_replace("phone", r"\D", ""))
        .withColumn("key", sha2(col("email"), 256).substr(1, 8))
        .replace(rules["countries"], subset=["country"])
        .fillna(rules["defaults"])
    )
