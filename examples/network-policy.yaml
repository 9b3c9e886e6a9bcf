# Lets only Firesteel's own pods in this namespace connect to a driver or an executor. Apply it where jobs run.
#
# Executors dial their driver and each other on ports that are chosen at start-up, so no port is named. Mutual TLS
# keeps one job's pods from talking to another's. What the pods may reach is left open, since it depends on your data.
# To scrape drivers, add a rule that lets Prometheus reach the port named `metrics`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: firesteel-jobs
spec:
  podSelector:
    matchExpressions:
    - {key: firesteel.dev/role, operator: In, values: [driver, executor]}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchExpressions:
        - {key: firesteel.dev/role, operator: In, values: [driver, executor]}
