"""A session that evaluates the pickled expressions on its input, and pickles each outcome to its output.

python engine.py                   is real Spark, and serves a real Hive metastore from its JVM
firesteel python engine.py URIS    is Firesteel, as a client of that
"""

import os
import sys
import threading
from pprint import saferepr

import engine_process
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

WAREHOUSE = os.path.abspath("warehouse")
SMALL_SPARK = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
    "spark.hadoop.hive.exec.scratchdir": os.path.abspath("scratch"),
}
METASTORE = {
    "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "datanucleus.connectionPoolingType": "HikariCP",
    "datanucleus.schema.autoCreateAll": "true",
    "hive.metastore.schema.verification": "false",
    "hive.metastore.warehouse.dir": f"file:{WAREHOUSE}",
}


def start_metastore():
    settings = hive.conf.HiveConf()
    for key, value in METASTORE.items():
        settings.set(key, value)
    hive.metastore.txn.TxnDbUtil.prepDb(settings)
    return hive.metastore.HiveMetaStore.newRetryingHMSHandler("test", settings, False)


def serve(transports):
    """Hive's own `startMetaStore` listens on every address. This gives the same handler a socket on loopback."""
    socket = thrift.transport.TServerSocket(context._jvm.java.net.InetSocketAddress("127.0.0.1", 0))
    arguments = thrift.server.TThreadPoolServer.Args(socket).transportFactory(transports)
    arguments.processor(hive.metastore.TUGIBasedProcessor(metastore))
    threading.Thread(target=thrift.server.TThreadPoolServer(arguments).serve, daemon=True).start()
    return f"thrift://127.0.0.1:{socket.getServerSocket().getLocalPort()}"


def observe(name):
    """All that two engines must agree on about a table."""
    spark.catalog.refreshTable(name)
    table = spark.table(name)
    described = [tuple(row) for row in spark.sql(f"DESCRIBE {name}").collect()]
    is_partitioned = any(row[0] == "# Partition Information" for row in described)
    return {
        "columns": described,
        "rows": sorted(saferepr([*row.asDict(recursive=True).items()]) for row in table.collect()),
        "partitions": is_partitioned and sorted(row[0] for row in spark.sql(f"SHOW PARTITIONS {name}").collect()),
    }


answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
builder = SparkSession.builder.enableHiveSupport().config("spark.sql.warehouse.dir", WAREHOUSE)
if sys.argv[1:]:
    builder.config("hive.metastore.uris", sys.argv[1])
else:
    context = SparkContext(conf=SparkConf().setAll(SMALL_SPARK.items()))
    hive, thrift = context._jvm.org.apache.hadoop.hive, context._jvm.org.apache.thrift
    metastore = start_metastore()
    uris = serve(hive.thrift.TUGIContainingTransport.Factory())
    context._jsc.hadoopConfiguration().set("hive.metastore.uris", uris)
spark = builder.getOrCreate()

engine_process.serve(globals(), answers)
