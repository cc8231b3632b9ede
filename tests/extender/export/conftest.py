import pytest

from extender.local import UnsupportedPlatformError, program
from tests.extender.prometheus_server import PrometheusServer


@pytest.fixture(scope="module")
def prometheus():
    """A real one, empty."""
    try:
        program("prometheus")
    except UnsupportedPlatformError as error:
        pytest.skip(str(error))
    with PrometheusServer() as server:
        yield server
