"""Placement policies, their training and their comparison."""
