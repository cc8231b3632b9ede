"""The metrics API (metrics.k8s.io), which metrics-server provides."""

import math
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime

from extender.cluster.api import KubernetesApi
from extender.cluster.objects import Fields
from extender.cluster.quantity import usage_amount
from extender.pacing import Pacer
from extender.sources.source import KINDS, MetricSource, Samples

PREFIX = "/apis/metrics.k8s.io/v1beta1"


class _Name(Fields, frozen=True):
    name: str = ""
    namespace: str = ""


class _Usage(Fields, frozen=True):
    cpu: str = ""
    memory: str = ""


class _Container(Fields, frozen=True):
    usage: _Usage | None = None


class _Item(Fields, frozen=True):
    """NodeMetrics has `usage`; PodMetrics has `containers`."""

    metadata: _Name
    timestamp: datetime | None = None
    usage: _Usage | None = None
    containers: tuple[_Container, ...] | None = None

    def values(self) -> tuple[float, float, float]:
        cpu_cores = memory_bytes = 0.0
        for part in self.containers or (self,):
            if part.usage is None:
                return math.nan, math.nan, math.nan
            cpu_cores += usage_amount(part.usage.cpu)
            memory_bytes += usage_amount(part.usage.memory)
        return cpu_cores, memory_bytes, self.timestamp.timestamp() if self.timestamp else math.nan


class MetricsApiSource(MetricSource):
    def __init__(self, api: KubernetesApi, timeout_seconds: float, pacer: Pacer) -> None:
        self._api, self._timeout_seconds, self._pacer = api, timeout_seconds, pacer

    async def read(self, now: float) -> AsyncGenerator[Samples, None]:
        for kind in KINDS:
            async with aclosing(
                self._api.pages(f"{PREFIX}/{kind}s", _Item, {}, self._timeout_seconds)
            ) as pages:
                async for page in pages:
                    await self._pacer.pause()
                    items = [
                        item
                        if isinstance(item, _Item)
                        else _Item(_Name(item.metadata.name, item.metadata.namespace))
                        for item in page.items or ()
                    ]
                    names = [
                        item.metadata.name
                        if kind == "node"
                        else f"{item.metadata.namespace}/{item.metadata.name}"
                        for item in items
                    ]
                    yield Samples.of(kind, names, [item.values() for item in items])
