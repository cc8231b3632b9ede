"""Usage traces: read from files, or generated."""
