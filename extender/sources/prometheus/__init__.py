"""Usage from Prometheus: now, and for the past week."""
