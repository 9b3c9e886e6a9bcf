"""What each operator of an RDD gives, and how it lies in partitions."""

from operator import add

from pyspark import SparkContext, StorageLevel

sc = SparkContext()
numbers = sc.parallelize(range(23), 4)
letters = sc.parallelize("abcdefg", 3)
pairs = sc.parallelize([("a", 1), ("b", 2), ("a", 3), ("c", None), (None, 5), ("b", 6), (("t", 1), 7)], 3)
others = sc.parallelize([("a", "x"), ("d", "y"), ("a", "z"), (None, "n")], 2)
placed = pairs.partitionBy(3)


def show(name, value):
    print(name, value.glom().collect() if hasattr(value, "glom") else value)


show("slices", letters)
show("more slices than items", sc.parallelize([1, 2], 5))
show("empty", (sc.emptyRDD().collect(), sc.emptyRDD().getNumPartitions(), sc.parallelize([]).isEmpty()))
show("range", sc.range(10, 0, -3, 2))
show("index", numbers.mapPartitionsWithIndex(lambda index, items: [(index, sum(items))]))
show("union", numbers.map(str).union(letters))
show("union of many", sc.union([letters, sc.emptyRDD(), numbers.filter(lambda n: n > 20), letters]))
show("union of alike", placed.union(others.partitionBy(3)))
show("coalesce", sc.parallelize(range(10), 7).coalesce(3))
show("repartition", sc.parallelize(range(95), 3).repartition(4).map(lambda n: n // 10))
show("zip", numbers.zip(numbers.map(lambda n: -n)).zip(numbers.map(str)).take(7))
show("zipWithIndex", letters.zipWithIndex())
show("zipWithUniqueId", letters.zipWithUniqueId())
show("cartesian", sorted(letters.cartesian(sc.parallelize([1, 2], 2)).cartesian(sc.range(2)).collect())[::5])
show("partitionBy", placed)
show("own partitioner", numbers.keyBy(lambda n: n).partitionBy(3, lambda key: key // 8).keys())
show("groupByKey", pairs.groupByKey().mapValues(list))
show("groupBy", numbers.groupBy(lambda n: n % 3, 2).mapValues(sum))
show("aggregateByKey", pairs.aggregateByKey([], lambda seen, value: [*seen, value], add, 2))
show("foldByKey", numbers.keyBy(lambda n: n % 2).foldByKey(0, add))
show("distinct", numbers.map(lambda n: n % 5).distinct())
show("join", pairs.join(others))
show("join of alike", placed.join(others.partitionBy(3), 3))
show("left", pairs.leftOuterJoin(others, 2))
show("full", pairs.fullOuterJoin(others, 2))
show("cogroup", pairs.cogroup(others, 2).mapValues(lambda sides: [list(side) for side in sides]))
show("subtract", numbers.subtract(sc.range(3, 20), 2))
show("intersection", sorted(numbers.intersection(sc.range(18, 30)).collect()))
show("sortBy", numbers.sortBy(lambda n: (n % 4, -n), numPartitions=3))
show("sorted within", numbers.keyBy(lambda n: -n).repartitionAndSortWithinPartitions(2).values())
show("sample", numbers.sample(False, 0.4, 7))
show("takeSample", numbers.takeSample(True, 5, 3))
show("randomSplit", [part.collect() for part in numbers.randomSplit([1, 2], 11)])
show("pipe", letters.pipe("tr a-c A-C", {"PATH": "/usr/bin:/bin"}))
show("reduce", (numbers.reduce(add), numbers.treeReduce(max), numbers.fold(0, add), numbers.top(2)))
show(
    "treeAggregate",
    numbers.repartition(9).treeAggregate(
        (0, 0), lambda a, n: (a[0] + n, a[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1])
    ),
)
show("stats", (numbers.stats(), numbers.histogram(3)))
show("counts", (dict(pairs.countByKey()), pairs.collectAsMap(), placed.lookup("b"), numbers.countApprox(10_000)))
show("take", (numbers.filter(lambda n: n > 17).take(2), letters.first(), list(letters.toLocalIterator())))
show("runJob", sc.runJob(numbers, lambda items: [max(items)], [3, 0]))

kept = numbers.map(abs).setName("kept").persist(StorageLevel.MEMORY_AND_DISK)
print(kept.name(), kept.is_cached, kept.getStorageLevel(), kept.count(), kept.unpersist().getStorageLevel())
