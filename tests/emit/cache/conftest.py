import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def strace():
    if not shutil.which("strace") or subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("needs strace, and leave to use it")


@pytest.fixture
def quick(empty):
    """For tests of many checks: launchers are forked, not started."""
    empty.real_launchers = False
    return empty
