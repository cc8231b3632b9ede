"""These tests run against any cluster that has the image loaded and two or more workers.

They burn CPU and signal processes on its nodes, so the cluster must be named: it is never taken from the
environment.
"""

from contextlib import ExitStack
from pathlib import Path

import pytest

from extender.local.processes import scratch_folder
from tests.e2e.cluster import Cluster
from tests.e2e.release import Release
from tests.e2e.workloads import burning


def pytest_addoption(parser):
    parser.addoption(
        "--kubeconfig", type=Path, help="a cluster that may be spoilt; its current context is used"
    )
    parser.addoption("--chart-values", type=Path, help="further values for every release, such as the image")


@pytest.fixture(scope="session")
def cluster(pytestconfig):
    kubeconfig = pytestconfig.getoption("--kubeconfig")
    if not kubeconfig or not kubeconfig.is_file():
        pytest.exit("name a disposable cluster with --kubeconfig=FILE, or run `make e2e`", returncode=2)
    with (
        scratch_folder() as folder,
        Cluster(kubeconfig, pytestconfig.getoption("--chart-values"), folder) as it,
    ):
        if len(it.workers()) < 2:
            pytest.exit("these tests need two or more untainted nodes", returncode=2)
        yield it


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def namespace(cluster, cleanup):
    """For workloads. It enforces the restricted Pod Security level, as the releases' namespace does."""
    return cleanup.enter_context(cluster.namespace())


@pytest.fixture
def release(cluster, cleanup):
    """Not yet installed."""
    return cleanup.enter_context(Release(cluster, "dovetail", cleanup.enter_context(cluster.namespace())))


@pytest.fixture
def hot_node(cluster, cleanup, namespace, release):
    """The name of a node that is busy, although it is the least requested."""
    return cleanup.enter_context(burning(cluster, namespace, release.image()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """The cluster is gone when somebody reads the failure, so the report carries its state."""
    report = yield
    if report.failed and call.when == "call" and "release" in item.funcargs:
        report.sections.append(("cluster", item.funcargs["release"].diagnosis()))
    return report
