# Joins made-up orders to customers, and prints each country's revenue.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: join
spec:
  command: [firesteel-examples]
  arguments: [join, "100000"]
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
