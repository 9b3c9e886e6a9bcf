# The nodes, zones and timings of scripts/testcluster, on kind. scripts/kind-e2e starts it.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: firesteel
networking: {podSubnet: 10.244.0.0/16, serviceSubnet: 10.96.0.0/16}
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  controllerManager:
    extraArgs: {node-monitor-period: 2s, node-monitor-grace-period: 20s}
- |
  kind: KubeletConfiguration
  nodeLeaseDurationSeconds: 16
  volumeStatsAggPeriod: 3s
nodes:
- role: control-plane
# kind puts a tmpfs at each node's /tmp, so scripts/kind-faults binds /host-tmp over it once the node has booted.
- role: worker
  labels: {topology.kubernetes.io/zone: zone-a}
  extraMounts: [{hostPath: /tmp, containerPath: /host-tmp}]
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration: {name: node-1}
- role: worker
  labels: {topology.kubernetes.io/zone: zone-a}
  extraMounts: [{hostPath: /tmp, containerPath: /host-tmp}]
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration: {name: node-2}
- role: worker
  labels: {topology.kubernetes.io/zone: zone-b}
  extraMounts: [{hostPath: /tmp, containerPath: /host-tmp}]
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration: {name: node-3}
