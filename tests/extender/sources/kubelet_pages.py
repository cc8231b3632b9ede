"""`/metrics/resource` as a kubelet writes it."""


def kubelet_page(at, node, pods=None, start=1_700_000_000):
    """Usage is (cores, bytes), steady since `start`. A pod is two containers; its own series read 0."""
    lines, stamp = ["# TYPE node_cpu_usage_seconds_total counter"], round(at * 1000)

    def add(scope, labels, cores, memory_bytes):
        lines.append(f"{scope}_cpu_usage_seconds_total{labels} {cores * (at - start)!r} {stamp}")
        lines.append(f"{scope}_memory_working_set_bytes{labels} {memory_bytes:.12e} {stamp}")

    for name, (cores, memory_bytes) in (pods or {}).items():
        where = f'namespace="default",pod="{name}"'
        add("container", f'{{container="main",{where}}}', 0.75 * cores, 0.75 * memory_bytes)
        add("container", f'{{container="proxy",{where}}}', 0.25 * cores, 0.25 * memory_bytes)
        lines.append(f'container_start_time_seconds{{container="main",{where}}} 1.7e+09')
        add("pod", f"{{{where}}}", 0.0, 0.0)
    add("node", "", *node)
    return "\n".join([*lines, "resource_scrape_error 0", ""])
