"""From a pod and its candidates to an answer, and what became of it."""
