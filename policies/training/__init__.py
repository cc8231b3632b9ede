"""Searches for the weights under which whole episodes end best. Only `model`, which PPO uses, needs torch."""
