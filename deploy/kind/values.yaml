# kind has no metrics-server, and its kubelets sign their own certificates.
metrics:
  source: kubelet
  kubelet:
    insecureSkipVerify: true
