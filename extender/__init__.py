"""The live side: cluster watch, metric sources, the webhook and the demo."""
