"""Runs each line of standard input as a script on Sail, and prints its time and the rows of its last statement."""

import json
import sys
import time

from sql_peer import sail_session

if __name__ == "__main__":
    session = sail_session("local")
    for script in sys.stdin:
        start = time.perf_counter()
        # An INSERT gives a count in a type that pyspark cannot collect.
        results = [session.sql(statement)._to_table()[0] for statement in script.split(";")]
        seconds = time.perf_counter() - start
        rows = list(zip(*(column.to_pylist() for column in results[-1].columns)))
        print(json.dumps({"seconds": seconds, "answer": rows}, default=str), flush=True)
