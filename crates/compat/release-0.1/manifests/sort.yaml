# Sorts a million made-up records of 100 bytes, and checks their order.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: sort
spec:
  command: [firesteel-examples]
  arguments: [sort, "1000000"]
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
