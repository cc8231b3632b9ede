"""The `dovetail` command."""

import sys

import typer

from sim.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def dovetail() -> None:
    """Place Kubernetes pods where their peaks fall into a node's troughs."""


def main() -> None:
    """Run the command line; a fault in the user's input ends in one message, without a traceback."""
    try:
        app(prog_name="dovetail")
    except UserError as error:
        print(f"dovetail: {error}", file=sys.stderr)
        sys.exit(2)
