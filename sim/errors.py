"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["UserError"]


class UserError(ValueError):
    """A fault in a file, option or environment that the user can mend. The message says where and how."""


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence to append to a message, with the nearest right spelling; empty if none is near."""
    return "".join(f" Did you mean {choice}?" for choice in get_close_matches(str(word), list(choices), 1))
