"""Which episodes training plays, and which days it leaves for the test."""

from dataclasses import dataclass, replace

from sim.errors import UserError
from sim.replay.scenario import Scenario
from sim.replay.source import DrawnSource
from sim.traces.generator import generate_trace
from sim.traces.trace import STEP_SECONDS, STEPS_PER_DAY, STEPS_PER_HOUR, Trace

HELD_OUT_SHARE = 0.25
MIN_DAYS = 3
# Away from the generator's seed 0, which `compare` and `demo` report on.
GENERATOR_SEED = 1000


@dataclass(frozen=True)
class Split:
    """A trace's early days, and episodes that replay only its last days, with the early ones as history."""

    training: DrawnSource
    held_out: DrawnSource


def split(trace: Trace, scenario: Scenario) -> Split:
    if trace.days < MIN_DAYS:
        raise UserError(f"{trace.name}: covers {trace.days:.2f} days; training needs {MIN_DAYS} or more")
    cut = int(trace.steps * (1 - HELD_OUT_SHARE)) // STEPS_PER_HOUR * STEPS_PER_HOUR
    history_days = min(scenario.history_days, cut // STEPS_PER_DAY // 2)

    def source(first: int, end: int) -> DrawnSource:
        part = replace(
            trace, usage=trace.usage[..., first:end], start_seconds=trace.start_seconds + first * STEP_SECONDS
        )
        days = min(scenario.days, part.days - history_days)
        unmeasured = min(scenario.unmeasured_hours, days * 24 / 6)
        return DrawnSource(
            part, replace(scenario, history_days=history_days, days=days, unmeasured_hours=unmeasured)
        )

    return Split(source(0, cut), source(cut - history_days * STEPS_PER_DAY, trace.steps))


def lessons(sources: list[DrawnSource], seed: int) -> list[DrawnSource]:
    """Episodes go round this list: mostly the scenario as given, and enough else not to fit it alone.

    The generated ones bring daily cycles and high load, and a tight memory is the only way to learn its cost.
    """
    generated = generate_trace(GENERATOR_SEED + seed)
    result = []
    for source in sources:
        trace, scenario = source.trace, source.scenario
        result += [
            source,
            DrawnSource(trace, replace(scenario, mixed_sizes=True)),
            source,
            DrawnSource(generated, Scenario(nodes=16, load=0.55, memory_load=0.6)),
            source,
            DrawnSource(trace, replace(scenario, requests="p90")),
            source,
            DrawnSource(trace, replace(scenario, memory_load=0.5)),
        ]
    return result
