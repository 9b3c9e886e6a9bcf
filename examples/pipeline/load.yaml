# The first job of a nightly pipeline, which docs/pipeline.md walks through. It loads one night's files into the Delta
# tables shop.orders and shop.customers. totals.yaml runs after it.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: load
spec:
  python:
    script: |
      import sys

      from delta.tables import DeltaTable
      from pyspark.sql import SparkSession, Window
      from pyspark.sql import functions as F

      landing, night = sys.argv[1:]
      spark = SparkSession.builder.getOrCreate()
      spark.sql("CREATE DATABASE IF NOT EXISTS shop")

      # The raw events, with whatever columns they come with. A rerun replaces its own night.
      orders = (
          spark.read.json(f"{landing}/{night}/orders.json")
          .withColumn("ordered_at", F.to_timestamp("ordered_at"))
          .withColumn("amount", F.col("amount").cast("decimal(9, 2)"))
          .withColumn("night", F.lit(night).cast("date"))
      )
      (
          orders.write.format("delta")
          .mode("overwrite")
          .partitionBy("night")
          .option("replaceWhere", f"night = '{night}'")
          .option("mergeSchema", "true")
          .saveAsTable("shop.orders")
      )

      # A slowly changing dimension of type 2: a row for each version of a customer.
      spark.sql("""
          CREATE TABLE IF NOT EXISTS shop.customers (
              customer_id BIGINT NOT NULL,
              name STRING,
              country STRING,
              valid_from TIMESTAMP NOT NULL,
              valid_to TIMESTAMP COMMENT 'NULL in the current version'
          ) USING delta
      """)
      customers = DeltaTable.forName(spark, "shop.customers")
      changes = (
          spark.read.schema("customer_id BIGINT, name STRING, country STRING, changed_at TIMESTAMP")
          .csv(f"{landing}/{night}/customers.csv", header=True)
          .withColumnRenamed("changed_at", "valid_from")
      )

      # Each version ends where the next starts. A late change may fall between two that are known, so all take part.
      key = ["customer_id", "valid_from"]
      known = customers.toDF().drop("valid_to").join(changes, "customer_id", "left_semi")
      in_order = Window.partitionBy("customer_id").orderBy("valid_from")
      versions = (
          known.unionByName(changes.join(known, key, "left_anti").dropDuplicates(key))
          .withColumn("valid_to", F.lead("valid_from").over(in_order))
      )
      (
          customers.alias("old")
          .merge(versions.alias("new"), "old.customer_id = new.customer_id AND old.valid_from = new.valid_from")
          .whenMatchedUpdate(condition="NOT old.valid_to <=> new.valid_to", set={"valid_to": "new.valid_to"})
          .whenNotMatchedInsertAll()
          .execute()
      )

      spark.table("shop.customers").orderBy(*key).show()
  arguments: [s3://data/landing, "2025-03-01"]
  sparkConf:
    spark.sql.catalogImplementation: hive
    spark.sql.warehouse.dir: s3://data/warehouse
    spark.sql.session.timeZone: UTC
  driver:
    memory: 512Mi
    template:
      spec:
        containers:
        - name: driver
          envFrom: &credentials [{secretRef: {name: s3}}]
          # Without this a pod requests all of its `cores`, which a small test cluster may not have to spare.
          resources: &small {requests: {cpu: 100m}}
  executor:
    instances: 2
    cores: 1
    memory: 256Mi
    template:
      spec:
        containers:
        - {name: executor, envFrom: *credentials, resources: *small}
