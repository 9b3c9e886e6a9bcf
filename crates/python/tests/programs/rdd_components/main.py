"""Finds a graph's connected components in rounds, with caches and checkpoints."""

import random

from pyspark import SparkContext

sc = SparkContext()
sc.setCheckpointDir("checkpoints")
draw = random.Random(5)
links = [(n, n + draw.choice([1, 2, 3])) for n in range(60) if n % 12 < 9]
edges = sc.parallelize(links + [(b, a) for a, b in links], 3).partitionBy(3).cache()
labels = edges.keys().distinct().map(lambda node: (node, node)).partitionBy(3)

for round_number in range(20):
    offers = edges.join(labels, 3).values()
    better = labels.union(offers).reduceByKey(min, 3).cache()
    if round_number % 3 == 2:
        better.checkpoint()
    changed = better.join(labels, 3).filter(lambda pair: pair[1][0] != pair[1][1]).count()
    print(round_number, changed, better.isCheckpointed(), better.getNumPartitions())
    labels.unpersist()
    labels = better
    if not changed:
        break
print(sorted(labels.values().countByValue().items()))

drawn = sc.range(4, numSlices=2).map(lambda _: random.random())
drawn.checkpoint()
drawn.count()
print(drawn.collect() == drawn.map(float).collect(), "checkpoints" in drawn.getCheckpointFile())


def shifted(rdd):
    offset = sc.broadcast(100)
    return rdd.map(lambda n: n + offset.value).coalesce(1)


parent = shifted(sc.range(3))
child = parent.map(str)
child.count()
parent.checkpoint()
print(parent.count(), parent.count(), child.collect())

local = sc.range(4).map(lambda n: n * n)
local.localCheckpoint()
print(local.isLocallyCheckpointed(), local.sum(), local.isCheckpointed(), local.getCheckpointFile())
