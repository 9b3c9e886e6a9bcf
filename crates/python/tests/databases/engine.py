"""A session, of Spark or of Firesteel, that evaluates the pickled expressions on its input and pickles the outcomes."""

import os

import engine_process
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
spark = SparkSession.builder.getOrCreate()


def read(options):
    return spark.read.format("jdbc").options(**options).load()


def write(frame, mode, options):
    frame.write.format("jdbc").mode(mode).options(**options).save()


def rows(frame):
    return sorted((tuple(row) for row in frame.collect()), key=repr)


def observe(frame):
    """Each column's type, and its values in a form that loses nothing."""
    forms = {"binary": F.hex, "timestamp": F.unix_micros}
    shown = [forms.get(kind, lambda column: column.cast("string"))(frame[name]) for name, kind in frame.dtypes]
    values = frame.select(shown).collect()
    return {name: (kind, [row[at] for row in values]) for at, (name, kind) in enumerate(frame.dtypes)}


def plan(frame):
    frame.createOrReplaceTempView("explained")
    return spark.sql("EXPLAIN SELECT * FROM explained").first()[0]


def partitions(frame, column):
    pairs = frame.select(F.spark_partition_id(), column).collect()
    return sorted((tuple(pair) for pair in pairs), key=repr)


engine_process.serve(globals(), answers)
