"""Runs one of pyspark's examples so that its output can be compared: `seeded.py EXAMPLE [ARGUMENTS]`."""

import contextlib
import io
import random
import re
import runpy
import sys


def rounded(number):
    return f"{float(number[0]):.6f}"


del sys.argv[0]
# pi takes this generator along to its tasks.
random.seed(1)
with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
    runpy.run_path(sys.argv[0], run_name="__main__")
lines = re.sub(r"\d+\.\d+", rounded, output.getvalue()).splitlines()
# Only sort promises an order.
print(*(lines if sys.argv[0].endswith("sort.py") else sorted(lines)), sep="\n")
