import os

# Before OpenMP loads: tests run in two processes, whose idle threads would spin against each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import pytest
from helpers import using
from hypothesis import HealthCheck, settings

from kmeans_fast import _isa

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(params=_isa.available)
def isa(request):
    """Runs a test once on each instruction set that this CPU has."""
    with using(isa=request.param):
        yield request.param
