"""One kubelet's `/metrics/resource`, and the rates between two readings of it."""

import math
import re
from dataclasses import dataclass

import numpy as np

from extender.sources.source import Samples
from sim.layout import Doubles, Ints

# prometheus-client's parser takes 20 times as long, which at 150,000 pods is longer than a poll lasts.
_LINE = re.compile(
    r"^(node|container)_(cpu_usage_seconds_total|memory_working_set_bytes)(?:\{(.*)\})? (\S+) (\d+)\n",
    re.MULTILINE | re.ASCII,
)
_FAILED = re.compile(r"^(?:resource_)?scrape_error 1\b", re.MULTILINE)
_NAMESPACE = re.compile(r'\bnamespace="([^"]*)"')
_POD = re.compile(r'\bpod="([^"]*)"')


@dataclass(frozen=True, slots=True)
class Counters:
    """What has to be kept of a reading, in arrays: there may be 5,000 of these."""

    series: Ints
    """Hashes of the label sets."""
    values: Doubles
    """`[series, 2]`: CPU seconds, and the time at which the kubelet took them."""


def read_kubelet(node: str, text: str, before: Counters | None) -> tuple[Samples, Samples, Counters]:
    """The node's sample, its pods', and what the next reading needs. Raises `ValueError`.

    Pods are the sums of their containers, as in metrics-server: on some runtimes `pod_*` reads 0.
    """
    if _FAILED.search(text) or not text.endswith("\n"):
        raise ValueError("the kubelet reports a scrape error, or its reply is cut off")
    counters: dict[str, tuple[float, float]] = {}
    memory: dict[str, float] = {}
    for scope, metric, labels, value, milliseconds in _LINE.findall(text):
        series = labels if scope == "container" else ""
        if metric == "memory_working_set_bytes":
            memory[series] = float(value)
        else:
            counters[series] = float(value), float(milliseconds) / 1000
    earlier = dict(zip(before.series.tolist(), before.values.tolist(), strict=True)) if before else {}

    totals: dict[str, tuple[float, float, float]] = {}
    for series in counters.keys() | memory.keys():
        seconds, at = counters.get(series, (math.nan, math.nan))
        seconds_before, at_before = earlier.get(hash(series), (math.nan, math.nan))
        # A counter that fell belongs to a restart, and an equal time to the same measurement.
        sound = at > at_before and seconds >= seconds_before
        cpu_cores = (seconds - seconds_before) / (at - at_before) if sound else math.nan
        name = _pod_name(series) if series else ""
        cores, size, oldest = totals.get(name, (0.0, 0.0, at))
        totals[name] = cores + cpu_cores, size + memory.get(series, math.nan), min(oldest, at)
    whole = [totals.pop("")] if "" in totals else []
    kept = Counters(
        np.array([hash(series) for series in counters], np.int64),
        np.array(list(counters.values()), np.float64).reshape(-1, 2),
    )
    pods = Samples.of("pod", list(totals), list(totals.values()))
    return Samples.of("node", [node] * len(whole), whole), pods, kept


def _pod_name(labels: str) -> str:
    namespace, pod = _NAMESPACE.search(labels), _POD.search(labels)
    return f"{namespace[1] if namespace else ''}/{pod[1] if pod else ''}"
