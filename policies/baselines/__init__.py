"""Other schedulers, re-implemented from their scoring formulas."""
