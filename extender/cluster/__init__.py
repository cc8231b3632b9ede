"""Nodes and pods, from the API server into the state."""
