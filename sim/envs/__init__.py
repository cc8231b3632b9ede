"""Gymnasium environments and their wrappers. Importing this package registers the ids."""

import gymnasium

from sim.envs.basic import BasicClusterEnv
from sim.envs.dilation_wrapper import DilationWrapper
from sim.envs.rewards import (
    CompletionTimeReward,
    EnergyReward,
    OverloadReward,
    SlowdownReward,
    TickReward,
    UtilisationReward,
)

__all__ = [
    "ENV_IDS",
    "BasicClusterEnv",
    "CompletionTimeReward",
    "DilationWrapper",
    "EnergyReward",
    "OverloadReward",
    "SlowdownReward",
    "TickReward",
    "UtilisationReward",
]

ENV_IDS = {
    "single-slot": "dovetail/SingleSlot-v0",
    "deeprm": "dovetail/DeepRM-v0",
    "metric": "dovetail/Metric-v0",
    "trace": "dovetail/Trace-v0",
}
"""The registered ids, by their names on the command line."""

for _id in ENV_IDS.values():
    # Gymnasium's two default wrappers would hide `action_masks`; our `step` checks for a reset itself.
    gymnasium.register(
        _id,
        f"sim.envs.registered:{_id.removeprefix('dovetail/').removesuffix('-v0')}Env",
        order_enforce=False,
        disable_env_checker=True,
    )
