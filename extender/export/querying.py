"""Asks Prometheus for the days to export, in queries small enough for a busy server."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from extender.config.schema import PrometheusConfig
from extender.export.facts import Facts
from extender.export.ledger import Ledger
from extender.remote import RemoteError
from extender.sources.prometheus.client import Labels, PrometheusClient
from extender.sources.prometheus.grid import Grid
from extender.sources.prometheus.matching import NodeMatcher
from extender.sources.prometheus.owners import Owners
from extender.sources.prometheus.queries import usage_queries
from extender.sources.prometheus.source import pod_name
from sim.traces.trace import STEP_SECONDS, STEPS_PER_DAY, STEPS_PER_HOUR

Key = TypeVar("Key", bound=Hashable)

# The answers of a server to which a query was too much.
TOO_MUCH = (422, 503, 504)


async def query_past(
    config: PrometheusConfig,
    start: int,
    steps: int,
    progress: Callable[[int], None],
    label_keys: Sequence[str] = (),
) -> tuple[Ledger, Facts]:
    """`progress` is told how many steps are done. Raises `RemoteError`."""
    ledger, facts, queries = (
        Ledger(steps),
        Facts(config, NodeMatcher(config.node_label), Owners(label_keys)),
        usage_queries(config),
    )
    known: set[str] = set()

    def workload_of(pod: str) -> str:
        return facts.workloads.workload_of(pod, known, {})

    async with PrometheusClient(config) as client:

        async def grid(
            cpu: str, memory: str, key: Callable[[Labels], Key], begin: int, count: int
        ) -> Grid[Key]:
            # A rate looks back, so the sample that stands for a step is the one at its end.
            result: Grid[Key] = Grid(begin + STEP_SECONDS, STEP_SECONDS, count)
            for resource, query in enumerate((cpu, memory)):
                async for batch in client.range(
                    query, begin + STEP_SECONDS, begin + count * STEP_SECONDS, STEP_SECONDS
                ):
                    result.add(batch, resource, key)
            return result

        done, count, most = 0, STEPS_PER_HOUR, STEPS_PER_DAY
        while done < steps:
            count, begin = min(count, steps - done), start + done * STEP_SECONDS
            try:
                await facts.read(client, begin, begin + count * STEP_SECONDS)
                pods = await grid(
                    queries.pod_cpu,
                    queries.pod_memory,
                    lambda of: (pod_name(of), facts.node_of(of)),
                    begin,
                    count,
                )
                nodes = await grid(queries.node_cpu, queries.node_memory, facts.node_of, begin, count)
            except RemoteError as error:
                if error.status not in TOO_MUCH or count == 1:
                    raise
                count = most = count // 2
                continue
            known.update(facts.owners.values())
            ledger.add(done, nodes, pods, workload_of)
            done += count
            progress(done)
            count = min(max(config.backfill.points_per_query // max(len(pods.row_of), 1), 1), most, 4 * count)
    return ledger, facts
