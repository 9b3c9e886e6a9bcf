"""Counts words in some chapters, and saves the counts."""

import gzip
import os
from operator import add

from pyspark import SparkConf, SparkContext

os.mkdir("book")
words = ["ash", "birch", "cedar", "élan", "fir", "gum", "hazel", "ivy"]
for chapter in range(3):
    with open(f"book/{chapter}.txt", "w", newline="\r\n" if chapter == 1 else "\n", encoding="utf-8") as file:
        for line in range(40 * (chapter + 1)):
            print(*(words[(line * n + chapter) % len(words)] for n in range(line % 5)), file=file)
with gzip.open("book/3.txt.gz", "wt") as file:
    file.write("ash ash\nivy")

sc = SparkContext(conf=SparkConf().setAppName("words"))
lines = sc.textFile("book")
print(lines.getNumPartitions(), lines.count(), lines.filter(lambda line: not line).count())
counts = lines.flatMap(str.split).map(lambda w: (w, 1)).reduceByKey(add)
print(counts.sortByKey().collect())
print(counts.takeOrdered(3, key=lambda pair: -pair[1]), counts.lookup("ivy"))
for partitions in (1, 2, 3, 7, 50):
    print(sc.textFile("book/2.txt", partitions).glom().map(len).collect())

counts.sortByKey(ascending=False, numPartitions=2).map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile("counts")
for name in sorted(name for name in os.listdir("counts") if not name.startswith(".")):
    print(name, repr(open(f"counts/{name}", encoding="utf-8").read()))
try:
    counts.saveAsTextFile("counts")
except Exception as error:
    print(type(error).__name__)
sc.stop()
