"""The pyramid over the nodes, and the ways to zoom through it."""
