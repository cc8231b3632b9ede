# As few nodes as the forecast allows, for a cluster with an autoscaler.
objective: pack
priorityClassName: system-cluster-critical
