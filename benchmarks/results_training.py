"""The tables of docs/results.md on what training adds: trained weights against `greedy`, on unseen data."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import AUGUST, GOOGLE, JULY, SEPTEMBER, header, load, percent, play, row
from policies.dilation.weights import Weights, save_weights
from policies.training.curriculum import split
from policies.training.trainer import TrainingSettings, train
from sim.replay.scenario import SETTLED, Scenario
from sim.traces.generator import generate_trace
from sim.traces.trace import Trace

STANDARD = Scenario()
COLUMNS = ("seeds", "`greedy`", "trained", "trained / `greedy`")


def against_greedy(
    title: str, trace: Path | Trace, scenario: Scenario, seeds: int, ours: str = "dilation"
) -> None:
    """With moves where the cluster is settled, and by memory overflow where memory is tight."""
    names = [name + "+moves" * scenario.settled for name in ("greedy", ours)]
    found, measure = (
        play(trace, scenario, seeds, names),
        "memory_overflow" if scenario.memory_load else "unserved_cpu",
    )
    cells = (
        f"{percent(found.mean(name, measure), 3)} ({percent(found.mean(name, 'pending_cpu'), 1)})"
        for name in names
    )
    row(title, seeds, *cells, found.ratio(names[1], measure))


def shipped_table(traces: Path) -> None:
    header("situation", *COLUMNS)
    for title, scenario in (("standard", STANDARD), ("settled", SETTLED)):
        for seeds in (30, 120):
            against_greedy(f"September, {title}", traces / SEPTEMBER, scenario, seeds)
    against_greedy("Google at 80 % load", traces / GOOGLE, Scenario(load=0.8), 20)
    against_greedy("Google at 70 % load, settled", traces / GOOGLE, replace(SETTLED, load=0.7), 10)
    against_greedy("Google, memory tight", traces / GOOGLE, Scenario(load=0.4, memory_load=0.85), 20)
    against_greedy("synthetic at 55 % load", generate_trace(), Scenario(load=0.55), 30)


def months_table(traces: Path) -> None:
    """It trains twice, on as many episodes of the month as the shipped weights had of each."""
    settings = TrainingSettings(episodes=120, epochs=10, held_out_episodes=0)
    header("situation", *COLUMNS)
    for taught, tested in ((JULY, AUGUST), (AUGUST, JULY)):
        network, _ = train([split(load(traces / taught), STANDARD)], settings, jobs=None)
        with TemporaryDirectory() as folder:
            save_weights(Weights(network), file := Path(folder, "weights.safetensors"))
            for title, scenario in (("standard", STANDARD), ("settled", SETTLED)):
                against_greedy(f"{taught} to {tested}, {title}", traces / tested, scenario, 30, str(file))


TABLES = {"training": shipped_table, "months": months_table}
