# Estimates pi from random points, in as many partitions as the last argument says.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: pi
spec:
  command: [firesteel-examples]
  arguments: [pi, "10"]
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
