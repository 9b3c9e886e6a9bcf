apiVersion: firesteel.dev/v1
kind: SparkJob
metadata: {name: every-field}
spec:
  command: [firesteel-examples]
  arguments: [join, "8"]
  image: localhost/firesteel:dev
  imagePullPolicy: Never
  sparkConf: {spark.locality.wait: 1s, spark.task.maxFailures: 2, spark.speculation: true, own.key: text}
  driver:
    cores: 1
    memory: 256Mi
    template:
      metadata: {labels: {team: data}, annotations: {note: text}}
      spec:
        containers:
        - {name: driver, resources: {requests: {cpu: 100m}}}
  executor:
    instances: 1
    cores: 2
    memory: 1Gi
    template:
      metadata: {labels: {team: data}, annotations: {note: text}}
      spec:
        volumes:
        - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
        containers:
        - {name: executor, resources: {requests: {cpu: 100m}}}
  dynamicAllocation: {minExecutors: 1, maxExecutors: 2}
  placement: SingleZone
  dataLocations:
  - {prefix: /data/shard-1/, nodes: [node-1]}
  - {prefix: s3://logs/, zone: zone-b}
  suspend: false
  backoffLimit: 1
  pendingTimeoutSeconds: 300
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 600
