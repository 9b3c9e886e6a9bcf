# Adds up the sample shop's revenue by country, in PySpark. There is no image to build.
#
# With no cluster, and with pyspark installed:
#   firesteel run examples/pyspark.yaml
# On a cluster:
#   kubectl apply -f examples/pyspark.yaml
#   kubectl wait --for=condition=Complete sparkjob/pyspark
#   kubectl logs -l firesteel.dev/job=pyspark,firesteel.dev/role=driver --tail=-1
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: pyspark
spec:
  python:
    script: |
      import sys

      from pyspark.sql import SparkSession
      from pyspark.sql import functions as F

      spark = SparkSession.builder.getOrCreate()
      shop = sys.argv[1]
      orders = spark.read.csv(f"{shop}/orders.csv", header=True, inferSchema=True)
      customers = spark.read.csv(f"{shop}/customers.csv", header=True, inferSchema=True)

      amount = F.col("quantity") * F.col("unit_price").cast("decimal(9, 2)")
      revenue = (
          orders.filter(orders.status == "delivered")
          .join(customers, orders.customer_id == customers.CustomerID)
          .groupBy("country")
          .agg(F.count("*").alias("orders"), F.sum(amount).alias("revenue"))
      )
      revenue.orderBy(F.desc("revenue")).show()
  arguments: [examples/data/shop]
  driver:
    # This is the whole container. Python with pyspark, pandas and pyarrow takes about 150 MB of it.
    memory: 512Mi
    template:
      spec:
        containers:
        - name: driver
          # Without this a pod requests all of its `cores`, which a small test cluster may not have to spare.
          resources: {requests: {cpu: 100m}}
  executor:
    instances: 2
    cores: 1
    memory: 256Mi
    template:
      spec:
        containers:
        - name: executor
          resources: {requests: {cpu: 100m}}
