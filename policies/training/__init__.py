"""Fits the dilation network to what the replay knows in hindsight. Only `model` and `fitting` need torch."""
