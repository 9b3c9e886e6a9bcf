"""Runs the examples in the docstrings of some groups of pyspark's calls, and prints the names of those that fail.

docstrings.py [-v] rdd|udf|catalog...
"""

import ast
import doctest
import inspect
import sys

import numpy
import pyspark.core.rdd
import pyspark.sql.catalog
from pyspark.sql import SparkSession, functions
from pyspark.sql.pandas import group_ops, map_ops

spark = SparkSession.builder.master("local[4]").getOrCreate()
sc = spark.sparkContext
sc.setCheckpointDir("checkpoints")
# As in pyspark's own run of them.
numpy.set_printoptions(legacy="1.25")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MORE_FLAGS = {"catalog": doctest.IGNORE_EXCEPTION_DETAIL}


def docstrings(owner):
    """From the source, since the launcher replaces some methods."""
    for node in ast.walk(ast.parse(inspect.getsource(owner))):
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and ">>>" in (ast.get_docstring(node) or ""):
            yield node.name, ast.get_docstring(node), vars(inspect.getmodule(owner))


GROUPS = {
    "rdd": [pyspark.core.rdd],
    "catalog": [pyspark.sql.catalog],
    "udf": [
        *(functions.udf, functions.call_udf, functions.pandas_udf, functions.arrow_udf, functions.udtf),
        *(sys.modules["pyspark.sql.udf"], sys.modules["pyspark.sql.udtf"], group_ops, map_ops),
    ],
}

for group in filter(GROUPS.__contains__, sys.argv):
    found = [docstring for owner in GROUPS[group] for docstring in docstrings(owner)]
    flags = FLAGS | MORE_FLAGS.get(group, 0)
    failed = []
    for name, text, module in found:
        test = doctest.DocTestParser().get_doctest(text, module | {"sc": sc, "spark": spark}, name, None, None)
        report = sys.stderr.write if "-v" in sys.argv else len
        if doctest.DocTestRunner(verbose=False, optionflags=flags).run(test, out=report).failed:
            failed.append(name)
    print(f"{group}: {len(found) - len(failed)} of {len(found)} pass", *sorted(failed), sep="\n  ")
