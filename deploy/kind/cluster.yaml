kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: dovetail
kubeadmConfigPatches:
  # A changed ConfigMap reaches its pods in seconds, not in a minute.
  - |
    kind: KubeletConfiguration
    syncFrequency: 5s
nodes:
  - role: control-plane
  - role: worker
  - role: worker
  - role: worker
