"""Runs policies over the same episodes, and presents the differences."""
