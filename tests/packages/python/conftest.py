import pytest

from support.paths import ROOT


@pytest.fixture
def env(sidecar):
    """For a program that uses the package of this checkout."""
    return sidecar.client_env | {"PYTHONPATH": ROOT / "client/python"}
