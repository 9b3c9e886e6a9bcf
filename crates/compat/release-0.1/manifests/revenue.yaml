# Adds up the sample shop's revenue by country. There is no image to build.
#
# With no cluster:
#   firesteel run examples/revenue.yaml
# On a cluster:
#   kubectl apply -f examples/revenue.yaml
#   kubectl wait --for=condition=Complete sparkjob/revenue
#   kubectl logs -l firesteel.dev/job=revenue,firesteel.dev/role=driver --tail=-1
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: revenue
spec:
  sql: |
    CREATE TEMPORARY VIEW orders USING csv OPTIONS (path '${shop}/orders.csv', header true, inferSchema true);
    CREATE TEMPORARY VIEW customers USING csv OPTIONS (path '${shop}/customers.csv', header true, inferSchema true);

    SELECT country, count(*) AS orders, sum(quantity * CAST(unit_price AS DECIMAL(9, 2))) AS revenue
    FROM orders JOIN customers ON customer_id = CustomerID
    WHERE status = 'delivered'
    GROUP BY country
    ORDER BY revenue DESC;
  sparkConf:
    shop: examples/data/shop
  driver:
    memory: 256Mi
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
