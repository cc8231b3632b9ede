"""The PromQL for usage, from raw node-exporter and cAdvisor series."""

from dataclasses import dataclass

from extender.cluster.recurring import SUFFIX_CHARACTERS
from extender.config.schema import PrometheusConfig

__all__ = ["UsageQueries", "usage_queries"]

# What a pod's name may end in; first the characters that generated names draw from evenly.
_ENDINGS = SUFFIX_CHARACTERS + "013aeiouy"
MOST_POD_GROUPS = len(SUFFIX_CHARACTERS)


@dataclass(frozen=True, slots=True)
class UsageQueries:
    """Node series carry the node label or `instance`; pod series also `namespace` and `pod`."""

    node_cpu: str
    node_memory: str
    node_time: str
    """When the node was last scraped: a query's own timestamps are only the time of asking."""
    pod_cpu: str
    pod_memory: str
    pod_time: str
    pod_owner: str
    """`owner_kind` and `owner_name` for each pod. It is empty without kube-state-metrics."""


def pod_groups(count: int) -> list[str]:
    """Up to `count` label matchers, of which every pod meets one. They are of about the same size."""
    count = min(count, MOST_POD_GROUPS)
    if count < 2:
        return [""]
    endings = [_ENDINGS[first::count] for first in range(1, count)]
    return [f'pod!~".*[{"".join(endings)}]"', *(f'pod=~".*[{some}]"' for some in endings)]


def selector_of(config: PrometheusConfig) -> str:
    return config.selector.strip().strip("{},")


def usage_queries(config: PrometheusConfig, pods: str = "") -> UsageQueries:
    """The defaults, with those that the configuration overrides. A matcher in `pods` narrows only defaults."""

    def series(name: str, *matchers: str) -> str:
        return f"{name}{{{','.join(filter(None, (*matchers, selector_of(config))))}}}"

    def rate(counter: str) -> str:
        return f"rate({counter}[{config.rate_window_seconds}s])"

    node = ",".join(dict.fromkeys((config.node_label, "instance")))
    pod = f"namespace,pod,{node}"
    busy = series("node_cpu_seconds_total", 'mode!~"idle|iowait|steal"')
    total, available = series("node_memory_MemTotal_bytes"), series("node_memory_MemAvailable_bytes")
    # Huge pages are never available, used or not, and are no part of a node's allocatable memory.
    of_one_size = f"{series('node_memory_HugePages_Total')} * {series('node_memory_Hugepagesize_bytes')}"
    huge_pages = f"({series('node_memory_Hugetlb_bytes')} or {of_one_size})"
    # The root cgroup stands in for node-exporter. Pod-level series have no container, and pause has none
    # or "POD". The inner `max` counts once what two jobs scrape, or what lingers after a restart.
    root, real = ('id="/"',), ('container!=""', 'container!="POD"', 'pod!=""', pods)
    cpu, memory = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
    own = config.queries
    return UsageQueries(
        own.node_cpu
        or f"sum by ({node}) (max by ({node},cpu,mode) ({rate(busy)}))"
        f" or max by ({node}) ({rate(series(cpu, *root))})",
        own.node_memory
        or f"max by ({node}) ({total} - {available} - {huge_pages}) or max by ({node}) ({total} - {available})"
        f" or max by ({node}) ({series(memory, *root)})",
        own.node_time
        or f"max by ({node}) (timestamp({available}))"
        f" or max by ({node}) (timestamp({series(memory, *root)}))",
        own.pod_cpu or f"sum by ({pod}) (max by ({pod},container) ({rate(series(cpu, *real))}))",
        own.pod_memory or f"sum by ({pod}) (max by ({pod},container) ({series(memory, *real)}))",
        own.pod_time or f"max by (namespace,pod) (timestamp({series(memory, *real)}))",
        own.pod_owner or f"max by (namespace,pod,owner_kind,owner_name) ({series('kube_pod_owner', pods)})",
    )
