"""The suite's own machinery: a fork behaves as the real command does, and no crash goes unseen."""

import signal
import sys

import psutil
import pytest

from .tracebacks import is_a_crash

FAIL_IN_THE_HARNESS = """
import json, sys, threading, traceback
from harness.outcomes import sha256

print("Some progress", file=sys.stderr)
try:
    sha256(None)
except TypeError:
    text = traceback.format_exc()
"""


@pytest.mark.parametrize(
    "then",
    ["sha256(None)", "threading.Thread(target=sha256, args=[None]).start()", "print(json.dumps(text))"],
)
def test_a_traceback_through_the_harness_fails_the_test_wherever_it_is_printed(empty, then):
    empty.run(sys.executable, "-c", FAIL_IN_THE_HARNESS, code=0)
    with pytest.raises(AssertionError, match="TypeError"):
        empty.run(sys.executable, "-c", FAIL_IN_THE_HARNESS + then)


def test_a_traceback_with_no_frame_of_ours_is_a_crash_unless_it_is_quoted():
    text = 'Traceback (most recent call last):\n  File "threading.py", line 1, in run\nOSError\n'
    assert is_a_crash("", f"Some progress\n{text}", is_ours=True)
    assert not is_a_crash("", f"error: it failed\n  | {text}", is_ours=True)


def test_a_fork_gives_what_the_executable_gives(one):
    seen = "[os.environ['MINE'], sorted(os.environ), hash('seed'), sys.flags]"
    project = one(f"raise ValueError({seen})", toml='pass_env = ["MINE"]')
    real, forked = (
        project.run("check-golden", "--json", "-", env={"MINE": "é\r\n"}, code=1, real=real).json["cases"]
        for real in (True, False)
    )
    assert forked == real and "é" in real[0]["error"]


def test_a_fork_is_a_fork_and_reports_the_signal_that_killed_it(one, until):
    project = one(
        "open(MARK, 'w').write(sys.orig_argv[-1]); time.sleep(60)", top="MARK = os.path.abspath('mark')"
    )
    mark = project.root / "mark"
    with project.fork("check-golden", "-j1") as process:
        try:
            until(lambda: mark.exists() and mark.read_text())
            assert psutil.Process(process.pid).cmdline()[-1] == "command"
            assert mark.read_text() == "launcher"
            assert process.poll() is None
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
