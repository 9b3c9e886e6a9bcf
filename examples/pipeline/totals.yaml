# The second job of a nightly pipeline, which docs/pipeline.md walks through. It brings the Delta table
# shop.daily_totals up to date with the tables that load.yaml has written.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: totals
spec:
  sql: |
    USE shop;

    CREATE TABLE IF NOT EXISTS daily_totals (day DATE, country STRING, orders BIGINT, revenue DECIMAL(18, 2))
    USING delta;

    -- Late orders and late changes to customers alter earlier days, so the last few days are computed again.
    -- An order that was sent twice counts once, for the country that its customer was in at the time.
    INSERT INTO daily_totals REPLACE WHERE day >= date_sub('${night}', ${late_days})
    WITH received AS (
      SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY night DESC) AS recency
      FROM orders
      WHERE ordered_at >= date_sub('${night}', ${late_days})
    )
    SELECT to_date(o.ordered_at) AS day, coalesce(c.country, 'unknown') AS country,
      count(*) AS orders, sum(o.amount) AS revenue
    FROM received o
    LEFT JOIN customers c
      ON o.customer_id = c.customer_id
      AND o.ordered_at >= c.valid_from AND (o.ordered_at < c.valid_to OR c.valid_to IS NULL)
    WHERE o.recency = 1
    GROUP BY ALL;

    SELECT * FROM daily_totals ORDER BY day, country;
  sparkConf:
    night: "2025-03-01"
    late_days: 7
    spark.sql.catalogImplementation: hive
    spark.sql.warehouse.dir: s3://data/warehouse
    spark.sql.session.timeZone: UTC
  driver:
    memory: 256Mi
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
