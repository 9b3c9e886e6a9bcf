"""Opens sessions in turn on a Spark Connect server, as many as each line of standard input says, and then says `done`.

connect_sessions.py URL
"""

import sys

from pyspark.sql import SparkSession

ROWS = 20_000

if __name__ == "__main__":
    for request in sys.stdin:
        for _ in range(int(request)):
            spark = SparkSession.builder.remote(sys.argv[1]).create()
            # The session leaves a view, a cache and a shuffle for the server to free.
            spark.range(ROWS).selectExpr("id % 10 AS k", "md5(string(id)) AS text").cache().createTempView("t")
            counts = spark.sql("SELECT count(text) FROM t GROUP BY k").collect()
            if [count for (count,) in counts] != [ROWS // 10] * 10:
                raise SystemExit(f"a session counted {counts}")
            spark.stop()
        print("done", flush=True)
