"""`dovetail explain`."""

from typing import Annotated

from typer import Argument, Option

from extender.options import DEFAULT_ADMIN_LISTEN


def explain(
    pod: Annotated[str, Argument(metavar="NAMESPACE/POD", help="A pod that was placed recently.")],
    admin: Annotated[
        str, Option(metavar="URL", envvar="DOVETAIL_ADMIN", help="The extender's admin port.")
    ] = f"http://{DEFAULT_ADMIN_LISTEN}",
    as_json: Annotated[bool, Option("--json", help="Print the decision as JSON.")] = False,
) -> None:
    """Show why a running extender scored the nodes as it did, and where the pod landed."""
    import msgspec

    from extender.admin.explaining import fetch_decision, in_words

    decision = fetch_decision(admin, pod)
    print(msgspec.json.format(msgspec.json.encode(decision)).decode() if as_json else in_words(decision))
