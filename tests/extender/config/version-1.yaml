# Every key of version 1, none at its default. It must stay readable: add to it, but never change it.
version: 1
mode: canary
policy: greedy
schedulerName: second
canary:
  percent: 12.5
  namespaces: [staging, team-a]
  stablePolicy: koordinator
policyOptions:
  seed: 3
  beam: 2
  objective: pack
  power:
    nodes:
      - {idleWatts: 60, peakWatts: 180, emptyWatts: 10, labels: {kubernetes.io/arch: arm64}}
  switching: {"bin-packing": {"taskDist": 10.0}, "first-fit": {"taskDist": 0.05}}
  window: {size: 20, timeoutSeconds: 10}
  selector: {by: roundRobin, reverse: true, first: first-fit}
filter:
  enabled: true
  maxCpu: 0.85
  maxMemory: 0.95
  hours: 6
acceleratorResources: ["example.com/*"]
metrics:
  source: prometheus
  intervalSeconds: 60
  timeoutSeconds: 45
  staleAfterSeconds: 600
  kubelet:
    route: direct
    caFile: /etc/kubelet/ca.crt
    insecureSkipVerify: true
    concurrency: 8
  prometheus:
    url: https://prometheus.example.com/prefix
    bearerTokenFile: null
    username: dovetail
    passwordFile: /etc/prometheus/password
    caFile: /etc/prometheus/ca.crt
    certFile: /etc/prometheus/tls.crt
    keyFile: /etc/prometheus/tls.key
    insecureSkipVerify: true
    headers:
      X-Scope-OrgID: tenant
    nodeLabel: kubernetes_node
    selector: cluster="prod"
    rateWindowSeconds: 120
    queries:
      nodeCpu: a
      nodeMemory: b
      nodeTime: c
      podCpu: d
      podMemory: e
      podTime: f
      podOwner: g
    backfill:
      enabled: false
      stepSeconds: 600
      pointsPerQuery: 5000
      pauseSeconds: 2
history:
  saveEverySeconds: 60
  maxWorkloads: 500
webhook:
  maxBodyBytes: 1048576
  assumeSeconds: 10
page:
  access: none
