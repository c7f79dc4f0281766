"""Whichever process of a large comparison is killed, none is left waiting."""

import os
import signal

import psutil
import pytest


@pytest.fixture
def comparing(empty, until):
    for side, flag in (("old", "nsw"), ("new", "nuw")):
        body = "".join(f"  %v{n + 1} = add {flag} i32 %v{n}, {n}\n" for n in range(1000))
        (empty.root / side).mkdir()
        for number in range(100):
            module = f"define i32 @f{number}(i32 %v0) {{\n{body}  ret i32 %v1000\n}}\n"
            (empty.root / side / f"{number}.ll").write_text(module)

    with empty.start("golden", "compare", "old", "new", "--jobs", "2") as process:
        try:
            children = psutil.Process(process.pid).children
            until(lambda: len(children()) == 2)
            yield process, [child.pid for child in children()]
        finally:
            process.kill()


def test_a_killed_worker_is_an_error(comparing, is_running):
    process, workers = comparing
    os.kill(workers[0], signal.SIGKILL)
    assert "was killed. See that memory is not short" in process.communicate(timeout=60)[1]
    assert process.returncode == 2
    assert not any(map(is_running, workers))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_workers_end_with_the_command(comparing, until, is_running, number):
    process, workers = comparing
    process.send_signal(number)
    assert process.wait(60) in (-number, 128 + number)
    until(lambda: not any(map(is_running, workers)))
