# Counts the words of the sample books, and prints `word<TAB>count` lines sorted by word.
#
# With no cluster:
#   firesteel run examples/wordcount.yaml
# On a cluster:
#   kubectl apply -f examples/wordcount.yaml
#   kubectl wait --for=condition=Complete sparkjob/wordcount
#   kubectl logs -l firesteel.dev/job=wordcount,firesteel.dev/role=driver --tail=-1
apiVersion: firesteel.dev/v1
kind: SparkJob
metadata:
  name: wordcount
spec:
  command: [firesteel-examples]
  arguments: [wordcount, examples/data/books]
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
