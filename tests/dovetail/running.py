"""The command line, in this process: the same parsing, output and exit status, without the start-up time."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from dovetail.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def dovetail(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        patch.object(sys, "argv", ["dovetail", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code
    return Finished(status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    """Standard output."""
    finished = dovetail(*arguments)
    assert finished.status == 0, finished.err
    return finished.out


def refuse(*arguments):
    """The one line of a refusal."""
    status, out, err = dovetail(*arguments)
    assert (status, out, len(err.strip().splitlines())) == (2, "", 1), err
    return err.strip()
