import pytest


@pytest.fixture(autouse=True)
def launchers(real_launchers):
    """These tests are about launchers and workers, so they get the real ones."""
