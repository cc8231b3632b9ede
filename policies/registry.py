"""Policies by name."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches

from policies.dilation.greedy import greedy_cost
from policies.dilation.zooming import BEAM, ZoomingPolicy
from sim.errors import UserError
from sim.policy import Policy

__all__ = ["POLICY_NAMES", "PolicyOptions", "load_policy"]


@dataclass(frozen=True, slots=True)
class PolicyOptions:
    """Settings that a policy takes if they apply to it."""

    seed: int = 0
    beam: int = BEAM


_FACTORIES: dict[str, Callable[[PolicyOptions], Policy]] = {
    "greedy": lambda options: ZoomingPolicy("greedy", greedy_cost, beam=options.beam),
}
POLICY_NAMES = tuple(_FACTORIES)


def load_policy(name_or_file: str, options: PolicyOptions | None = None) -> Policy:
    """A new instance of a named policy, or `dilation` with the weights in a file. Raises `UserError`."""
    if name_or_file in _FACTORIES:
        return _FACTORIES[name_or_file](options or PolicyOptions())
    hint = "".join(f" Did you mean {name}?" for name in get_close_matches(name_or_file, POLICY_NAMES, 1))
    raise UserError(
        f"{name_or_file} is neither a policy nor a file.{hint} Policies: {', '.join(POLICY_NAMES)}"
    )
