apiVersion: v2
name: dovetail
description: A second Kubernetes scheduler that puts each workload's peaks into a node's troughs
type: application
version: 0.1.0
appVersion: 0.1.0
# kube-scheduler has had /readyz and /livez since 1.31.
kubeVersion: ">=1.31.0-0"
keywords: [scheduler, scheduler-extender, load-aware]
annotations:
  artifacthub.io/license: Apache-2.0
