"""Kubernetes as the replay and the extender both see it: what a pod asks, where it fits, where it would land."""
