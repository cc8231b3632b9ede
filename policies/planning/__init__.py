"""Power-aware policies that plan a window of the pending queue, and switching between policies."""
