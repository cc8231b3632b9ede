"""The port that kube-scheduler calls."""
