"""The former place of `sim.state.snapshot`."""

from sim.state.snapshot import Snapshot, read_snapshot

__all__ = ["Snapshot", "read_snapshot"]
