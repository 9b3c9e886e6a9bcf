# Clusters 100,000 made-up points in 10 rounds, and prints the centres.
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: kmeans
spec:
  command: [firesteel-examples]
  arguments: [kmeans, "100000", "10"]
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
