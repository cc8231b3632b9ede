"""The error that users are meant to read."""

__all__ = ["UserError"]


class UserError(ValueError):
    """A fault in a file, option or environment that the user can mend. The message says where and how."""
