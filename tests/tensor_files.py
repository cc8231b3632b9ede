"""Stored samples, altered as another release or another program might have written them."""

from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def copy_with_header(source, target, changes):
    with safe_open(source, "numpy") as file:
        save_file(load_file(source), target, file.metadata() | changes)
