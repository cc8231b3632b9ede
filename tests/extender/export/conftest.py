import pytest

from tests.extender.prometheus_server import PrometheusServer, needs_prometheus


@pytest.fixture(scope="module")
def prometheus():
    """A real one, empty."""
    needs_prometheus()
    with PrometheusServer() as server:
        yield server
