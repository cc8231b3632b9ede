"""The port for probes, metrics and people."""
