"""Runs RDD jobs from several threads, cancels one, and survives others that fail."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from py4j.protocol import Py4JJavaError
from pyspark import InheritableThread, SparkContext

sc = SparkContext()
shared = sc.range(1000, numSlices=4).map(lambda n: (n % 10, n)).groupByKey().mapValues(sum).cache()
with ThreadPoolExecutor(4) as pool:
    print(list(pool.map(shared.lookup, range(8))))

started = os.path.abspath("started")


def endless(_):
    open(started, "w").close()
    time.sleep(600)


def slow_job():
    sc.setJobGroup("slow", "never ends", interruptOnCancel=True)
    try:
        sc.range(1, numSlices=1).map(endless).count()
    except Py4JJavaError as error:
        print("cancelled" in str(error))


thread = InheritableThread(slow_job)
thread.start()
while not os.path.exists(started):
    time.sleep(0.05)
sc.cancelJobGroup("another")
print(shared.count(), thread.is_alive())
sc.cancelJobGroup("slow")
thread.join()

for job, words in [
    (lambda: sc.range(4).map(lambda n: 1 // (n - 2)).sum(), "ZeroDivisionError"),
    (lambda: sc.range(4).map(lambda n: next(iter([]))).collect(), "StopIteration"),
    (lambda: sc.range(4).reduceByKey(max).collect(), "cannot unpack"),
    (lambda: sc.range(4).pipe("false", {"PATH": "/usr/bin:/bin"}, checkCode=True).collect(), "PIPE_FUNCTION_EXITED"),
    (lambda: sc.range(4, numSlices=1).zip(sc.range(400, numSlices=1)).count(), "number of"),
]:
    try:
        job()
    except Py4JJavaError as error:
        print(words, words in str(error))
print(shared.keys().sum())
