import pytest

from ..conftest import Project


@pytest.fixture(autouse=True)
def real_launchers(monkeypatch):
    """These tests are about launchers and workers, so they get the real ones."""
    monkeypatch.setattr(Project, "real_launchers", True)
