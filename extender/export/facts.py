"""What does not change while a pod or node lives: owners, requests, sizes, zones and taints."""

from collections import defaultdict
from dataclasses import dataclass, field

from extender.config.schema import PrometheusConfig
from extender.sources.prometheus.client import Labels, PrometheusClient
from extender.sources.prometheus.matching import NodeMatcher, host_of
from extender.sources.prometheus.owners import Owners, naming_query
from extender.sources.prometheus.queries import selector_of, usage_queries
from extender.sources.prometheus.source import pod_name

ZONE_SERIES_LABEL = "label_topology_kubernetes_io_zone"
# Taints that come and go with a node's health or an autoscaler's plans say nothing of what it is for.
PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.",
    "ToBeDeleted",
    "karpenter.sh/",
    "node.cilium.io/",
)


@dataclass
class Facts:
    """Pods are `namespace/name`. All but `capacity` stays empty without kube-state-metrics."""

    config: PrometheusConfig
    matcher: NodeMatcher
    workloads: Owners = field(default_factory=Owners)
    static_pods: set[str] = field(default_factory=set)
    requests: defaultdict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    allocatable: defaultdict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    capacity: defaultdict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    zones: dict[str, str] = field(default_factory=dict)
    tainted: set[str] = field(default_factory=set)

    @property
    def owners(self) -> dict[str, str]:
        """Each pod's workload, as its owner alone tells it."""
        return self.workloads.by_owner

    def node_of(self, labels: Labels) -> str:
        """A known node, else a new one named as the series names it."""
        named = labels.get(self.config.node_label)
        name = self.matcher.match(labels) or named or host_of(labels.get("instance", ""))
        self.matcher.add(name, [host_of(labels["instance"])] if named and "instance" in labels else [])
        return name

    async def read(self, client: PrometheusClient, start: int, end: int) -> None:
        """Add what any series showed between these times."""
        extra = selector_of(self.config)

        def seen(name: str, *matchers: str) -> str:
            return f"max_over_time({name}{{{','.join(filter(None, (*matchers, extra)))}}}[{end - start}s])"

        async def ask(query: str) -> list[tuple[Labels, float]]:
            found = [series async for batch in client.instant(query, end) for series in batch]
            return [(series.labels, value) for series in found for _, value in series.points()]

        for labels, _ in await ask(f"max by (node,internal_ip) ({seen('kube_node_info')})"):
            self.matcher.add(labels.get("node", ""), filter(None, [labels.get("internal_ip")]))
        for labels, value in await ask(f"max by (node,resource) ({seen('kube_node_status_allocatable')})"):
            self.matcher.add(labels.get("node", ""), [])
            self.allocatable[labels.get("node", "")][labels.get("resource", "")] = value
        for labels, _ in await ask(f"max by (node,{ZONE_SERIES_LABEL}) ({seen('kube_node_labels')})"):
            if ZONE_SERIES_LABEL in labels:
                self.zones[labels.get("node", "")] = labels[ZONE_SERIES_LABEL]
        hard = 'effect=~"NoSchedule|NoExecute"'
        for labels, _ in await ask(f"max by (node,key) ({seen('kube_node_spec_taint', hard)})"):
            if not labels.get("key", "").startswith(PASSING_TAINTS):
                self.tainted.add(labels.get("node", ""))

        # cAdvisor's come first: they carry both a node's name and its address, which node-exporter's may not.
        node, idle = f"{self.config.node_label},instance", 'mode="idle"'
        sizes = [
            ("cpu", f"max by ({node}) ({seen('machine_cpu_cores')})"),
            ("memory", f"max by ({node}) ({seen('machine_memory_bytes')})"),
            ("cpu", f"count by ({node}) (max by ({node},cpu) ({seen('node_cpu_seconds_total', idle)}))"),
            ("memory", f"max by ({node}) ({seen('node_memory_MemTotal_bytes')})"),
        ]
        for resource, query in sizes:
            for labels, value in await ask(query):
                self.capacity[self.node_of(labels)].setdefault(resource, value)

        requested = seen("kube_pod_container_resource_requests", 'resource=~"cpu|memory"')
        pod = "namespace,pod,resource"
        for labels, value in await ask(f"sum by ({pod}) (max by ({pod},container) ({requested}))"):
            self.requests[pod_name(labels)][labels["resource"]] = value
        for labels, _ in await ask(
            f"max_over_time(({usage_queries(self.config).pod_owner})[{end - start}s:300s])"
        ):
            self.workloads.take_owner(labels)
            if labels.get("owner_kind") == "Node":
                self.static_pods.add(pod_name(labels))
        naming = naming_query(self.workloads.label_keys, extra)
        for labels, _ in await ask(f"max_over_time(({naming})[{end - start}s:300s])"):
            self.workloads.take_labels(labels)
