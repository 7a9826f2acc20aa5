import pytest


@pytest.fixture
def lab(ray_lab):
    """Run the sweeps of this folder's tests on Ray."""
    return ray_lab
