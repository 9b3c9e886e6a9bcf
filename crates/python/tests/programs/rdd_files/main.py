"""Reads and writes whole files, records and pickles."""

import codecs
import datetime
import os

from pyspark import SparkContext

os.mkdir("in")
for name, content in {
    "a.txt": b"one\ntwo\n",
    "b.txt": codecs.BOM_UTF8 + b"marked\r\nold\rmac\n\nbad \xff byte",
    "c.txt": b"",
    "d.txt": b"x y\x0cz\n",
    "_hidden": b"no\n",
}.items():
    with open(f"in/{name}", "wb") as file:
        file.write(content)
with open("records", "wb") as file:
    file.write(bytes(range(24)))

sc = SparkContext()
print(ascii(sorted(sc.textFile("in").collect())))
print(sorted(sc.textFile("in/a.txt,in/d*", use_unicode=False).collect()))
print(sc.textFile("in/d.txt,in/a.txt,in/a.txt").map(len).collect())
whole = sc.wholeTextFiles("in/[ad].txt")
print(ascii(sorted(whole.map(lambda file: (file[0].split(":")[0], os.path.basename(file[0]), file[1])).collect())))
print(sorted((os.path.basename(name), content) for name, content in sc.binaryFiles("in/[ab].txt").collect()))
print(sc.binaryRecords("records", 8).map(lambda record: record[0]).collect())

missing = sc.textFile("later")
try:
    sc.textFile("nowhere").first()
except Exception as error:
    print(type(error).__name__, "nowhere" in str(error))
sc.parallelize([1, "two", b"three", None, (4, "é")], 7).saveAsTextFile("later")
print(sorted(missing.collect()), sorted(name for name in os.listdir("later") if name[0] != "."))

sc.range(5, numSlices=2).saveAsTextFile("zipped", "org.apache.hadoop.io.compress.GzipCodec")
print(sorted(name for name in os.listdir("zipped") if name[0] != "."), sorted(sc.textFile("zipped").collect()))

items = [{"day": datetime.date(2026, 1, 1) + datetime.timedelta(n)} for n in range(2500)]
sc.parallelize(items, 2).saveAsPickleFile("pickles")
print(sorted(sc.pickleFile("pickles").collect(), key=lambda item: item["day"]) == items)
# Spark wrote this one.
print(sc.pickleFile("spark.pickles").collect())
