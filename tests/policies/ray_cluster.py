"""A Ray cluster of two nodes with one core each, which stays on loopback."""

import secrets
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from extender.local import free_port
from extender.local.processes import Process, direct_environment, scratch_folder


@contextmanager
def ray_cluster():
    """Gives the address, and the environment for a process that connects to it."""
    with scratch_folder() as folder:
        # Without this file, Ray asks the clouds' metadata services where it runs, even with its statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = direct_environment() | {
            "HOME": str(folder),
            "RAY_TMPDIR": str(folder),
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none:",  # or it reports that they are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps every address on loopback
        }
        port = free_port()
        with Process([sys.executable, "-m", __spec__.name, str(port)], folder / "log", environment) as nodes:
            nodes.wait_ready(lambda: "both nodes are up" in nodes.log())
            yield f"127.0.0.1:{port}", environment


def run_nodes(port):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    node = {"num_cpus": 1, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1"}
    cluster.add_node(gcs_server_port=port, include_dashboard=False, no_monitor=True, **node)
    cluster.add_node(**node)
    print("both nodes are up", flush=True)
    signal.pause()


if __name__ == "__main__":
    run_nodes(int(sys.argv[1]))
