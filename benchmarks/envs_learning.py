"""Trains PPO agents, and measures them against tuned heuristics. Exits 1 on a miss.

Agents that are already in the folder are measured again, not trained again.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
from matplotlib.figure import Figure

from policies.heuristics import (
    Agent,
    FirstComeFirstServed,
    Heuristic,
    Packer,
    RandomScheduler,
    ShortestJobFirst,
    Tetris,
    play,
)
from policies.heuristics.rules import Fit
from policies.ppo.agent_file import load_agent
from policies.ppo.task import TASKS, EnvTask
from policies.ppo.training import FIRST_TRAINING_SEED
from sim.layout import Doubles

CLUSTERS = ("metric", "deeprm")
# Episodes at each multiple of the size that was trained on.
EPISODES = {1: 60, 16: 4}
TUNING_SEEDS = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + 16)
MARGIN = 1.05
SETTINGS: dict[str, dict[str, Callable[[], Heuristic]]] = {
    "random": {"": lambda: RandomScheduler(0)},
    "fcfs": {fit: partial(FirstComeFirstServed, fit) for fit in get_args(Fit)},
    "sjf": {fit: partial(ShortestJobFirst, fit) for fit in get_args(Fit)},
    "packer": {"": Packer},
    "tetris": {str(shortness): partial(Tetris, shortness) for shortness in (0.3, 0.5, 0.6, 0.7, 0.9)},
}

Column = dict[str, Doubles]


def slowdowns(task: EnvTask, agent: Agent, seeds: range) -> Doubles:
    env = (task.flat if isinstance(agent, Heuristic) else task.dilated)(mask_in_info=False)
    outcomes = [play(env, agent, seed) for seed in seeds]
    if not all(outcome.finished for outcome in outcomes):
        raise SystemExit(f"{type(agent).__name__} left jobs unfinished on {task}")
    return np.array([outcome.mean_slowdown for outcome in outcomes])


def tuned_heuristics(task: EnvTask) -> dict[str, Agent]:
    best = {
        name: min(settings, key=lambda s: slowdowns(task, settings[s](), TUNING_SEEDS).mean())
        for name, settings in SETTINGS.items()
    }
    print(f"{task.name}: best settings { ({name: s for name, s in best.items() if s}) }", flush=True)
    return {name: SETTINGS[name][setting]() for name, setting in best.items()}


def trained_agent(cluster: str, folder: Path) -> Agent:
    weights, log = folder / f"{cluster}.safetensors", folder / f"{cluster}.csv"
    if not (weights.exists() and log.exists()):
        options = ["--env", cluster, "--out", str(weights), "--log", str(log), "--episodes", "0"]
        subprocess.run([sys.executable, "-m", "dovetail", "train", "ppo", *options], check=True)
    return load_agent(weights)


def best_heuristic(column: Column) -> Doubles:
    return min((scores for name, scores in column.items() if name != "ppo"), key=np.mean)


def print_table(columns: dict[str, Column]) -> None:
    def row(label: str, cells: list[str]) -> None:
        print(f"| {label} | {' | '.join(cells)} |")

    def ratio(column: Column) -> str:
        ours, best = column["ppo"], best_heuristic(column)
        error = (ours - best).std(ddof=1) / len(ours) ** 0.5 / best.mean()
        return f"{ours.mean() / best.mean():.3f} ± {error:.3f}"

    row("mean slowdown", list(columns))
    print("|---" * (len(columns) + 1) + "|")
    for name in [*SETTINGS, "ppo"]:
        row(name, [f"{column[name].mean():.3f}" for column in columns.values()])
    row("ppo / best heuristic", [ratio(column) for column in columns.values()])
    lost = (column["ppo"] > best_heuristic(column) for column in columns.values())
    row("episodes that ppo lost to it", [f"{each.sum()} of {len(each)}" for each in lost])


def draw_curves(folder: Path, trained_on: dict[str, Column]) -> None:
    figure = Figure(figsize=(12, 5.4), layout="constrained")
    for panels, (cluster, column) in zip(figure.subplots(len(CLUSTERS), 4), trained_on.items(), strict=True):
        log = np.genfromtxt(folder / f"{cluster}.csv", delimiter=",", names=True)
        curves = {
            "slowdown while training": 1 - log["mean_return"] / TASKS[cluster].jobs,
            "policy loss": log["policy_loss"],
            "value loss": log["value_loss"],
            "entropy": log["entropy"],
        }
        for axes, (title, values) in zip(panels, curves.items(), strict=True):
            axes.plot(log["cpu_seconds"] / 60, values, color="#0072b2")
            axes.set(xlabel="CPU minutes", yscale="log" if title == "value loss" else "linear")
            axes.set_title(f"{cluster}: {title}", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].axhline(column["random"].mean(), color="#777777", linestyle=":", label="random")
        panels[0].axhline(best_heuristic(column).mean(), color="#e69f00", ls="--", label="best heuristic")
        panels[0].legend(loc="center right", frameon=False)
    figure.savefig(folder / "ppo-curves.png", dpi=90)


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    columns: dict[str, Column] = {}
    trained_on: dict[str, Column] = {}
    for cluster in CLUSTERS:
        agents = tuned_heuristics(TASKS[cluster]) | {"ppo": trained_agent(cluster, folder)}
        for factor, episodes in EPISODES.items():
            task = TASKS[cluster].scaled(factor)
            column = {name: slowdowns(task, agent, range(episodes)) for name, agent in agents.items()}
            columns[f"{cluster}, {task.machines} machines"] = column
            trained_on.setdefault(cluster, column)
    print_table(columns)
    draw_curves(folder, trained_on)
    met = all(c["ppo"].mean() <= MARGIN * best_heuristic(c).mean() for c in trained_on.values())
    print(f"\nWithin {MARGIN - 1:.0%} of the best heuristic: {'met' if met else 'MISSED'}. See {folder}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
