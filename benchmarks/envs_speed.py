"""How fast the environments step, and how the cost of a step grows with the cluster. Exits 1 on a miss."""

import statistics
import sys
import time
from collections import defaultdict
from typing import Any

import gymnasium

from policies.heuristics import RandomScheduler
from sim.envs import ENV_IDS, DilationWrapper, SlowdownReward
from sim.envs.basic import SKIP

LEAST_STEPS_PER_SECOND = 20_000
MOST_GROWTH = 3.0
SMALL, LARGE = 64, 16_384
ROUNDS = 9

Env = gymnasium.Env[Any, Any]


def recorded_actions(env: Env) -> list[int]:
    """A random episode, to be played again without the cost of choosing."""
    scheduler, actions, over = RandomScheduler(0), [], False
    env.reset(seed=0)
    while not over:
        actions.append(scheduler.act(env))
        over = any(env.step(actions[-1])[2:4])
    return actions


def steps_per_second(env: Env) -> float:
    """The median over whole episodes, in CPU time, with the reset, the ticks and the masks."""
    actions, rates = recorded_actions(env), []
    for _ in range(ROUNDS):
        started = time.process_time()
        env.reset(seed=0)
        for action in actions:
            env.step(action)
        rates.append(len(actions) / (time.process_time() - started))
    return statistics.median(rates)


def step_costs() -> dict[int, dict[str, float]]:
    """Median microseconds by kind of step, for the same jobs on both cluster sizes, measured by turns."""
    options: dict[str, Any] = {"jobs": 256, "load": None, "mask_in_info": False}
    envs = {
        n: DilationWrapper(gymnasium.make(ENV_IDS["metric"], machines=n, **options)) for n in (SMALL, LARGE)
    }
    actions = {machines: recorded_actions(env) for machines, env in envs.items()}
    samples: dict[int, dict[str, list[float]]] = {machines: defaultdict(list) for machines in envs}
    for machines, env in list(envs.items()) * 3:
        env.reset(seed=0)
        for action in actions[machines]:
            picking, level = env.job is None, env.dilator.level
            kind = "tick" if action == SKIP else "pick" if picking else "zoom" if level else "placement"
            started = time.perf_counter()
            env.action_masks()
            masked = time.perf_counter()
            env.step(action)
            samples[machines][kind].append(time.perf_counter() - masked)
            samples[machines][f"mask before a {kind}"].append(masked - started)
    return {
        n: {kind: 1e6 * statistics.median(s) for kind, s in kinds.items()} for n, kinds in samples.items()
    }


def main() -> int:
    print(f"| {SMALL} machines, 1,024 jobs | steps/s, flat | steps/s, wrapped |\n|---|---|---|")
    rates = {}
    for name, env_id in ENV_IDS.items():
        flat, inner = (gymnasium.make(env_id, machines=SMALL, jobs=1024) for _ in range(2))
        rates[name] = steps_per_second(DilationWrapper(SlowdownReward(inner)))
        print(f"| {name} | {steps_per_second(flat):,.0f} | {rates[name]:,.0f} |")

    costs = step_costs()
    growth = {kind: costs[LARGE][kind] / costs[SMALL][kind] for kind in costs[SMALL]}
    print(f"\n| dilated metric, µs | {SMALL} machines | {LARGE:,} machines | ratio |\n|---|---|---|---|")
    for kind in ("zoom", "placement", "pick", "tick", "mask before a zoom", "mask before a pick"):
        print(f"| {kind} | {costs[SMALL][kind]:,.1f} | {costs[LARGE][kind]:,.1f} | {growth[kind]:.2f} |")

    met = (
        rates["metric"] >= LEAST_STEPS_PER_SECOND and max(growth["zoom"], growth["placement"]) <= MOST_GROWTH
    )
    print(f"\n{LEAST_STEPS_PER_SECOND:,} steps/s, growth <= {MOST_GROWTH:g}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
