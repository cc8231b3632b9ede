from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Finds real data that is kept beside the checkout, and skips the test where it is absent."""

    def find(relative):
        if not (SHARED / relative).exists():
            pytest.skip(f"needs ../shared/{relative}, which is not part of the repository")
        return SHARED / relative

    return find
