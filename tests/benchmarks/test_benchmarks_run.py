"""The benchmarks, at a size where their figures mean nothing, so that they keep up with the product."""

import re
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def run(project, script, *arguments, real=False):
    """Its commands are forks, which are not its children. A script that needs children must be `real`.

    Only the embedded LLVM is there, since the others take three times as long for each module.
    """
    env = {"GOLDEN_TOOLCHAINS": str(project.root)}
    return project.run(sys.executable, BENCHMARKS / script, *arguments, code=0, env=env, real=real).out


def test_the_gate_meets_every_contender(empty):
    out = run(empty, "gate.py", "--scale", "0.01", "--rounds", "1", "--jobs", "1")
    assert len(re.findall(r"\d   target: ", out)) == 5


def test_scale_gives_the_peak_memory(empty):
    assert len(re.findall(r"1,005 cases .* [1-9]\d* MB", run(empty, "scale.py", "--scale", "0.01"))) == 5


def test_every_command_is_timed(empty):
    timed = set(re.findall(r" golden (\w+)", run(empty, "commands.py", "none", "three-cases")))
    listed = empty.run("golden", "--help", code=0).out.partition("Commands:")[2]
    assert timed == set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"admin"}


def test_every_route_is_timed(empty):
    """It exits with an error if it has left out a route or an admin command."""
    assert "small took" in run(empty, "service.py", "--input", "small", "--scale", "0.01")


def test_an_upload_is_timed(empty):
    assert "for 1,000 changes" in run(empty, "service_upload.py", "--thousands", "1")


def test_hashing_is_timed_beside_llvmlite(empty):
    assert re.fullmatch(r"\d+ modules: .* as fast\n", run(empty, "hashing.py", "--scale", "0.005", real=True))


def test_a_checkouts_pages_are_timed(empty):
    assert "runs rebless" in run(empty, "service_checkout.py", "--families", "1", "--points", "1")


def test_edits_are_timed_beside_a_cold_check(empty):
    out = run(empty, "edits.py", "synthetic", "--scale", "0.01", "--rounds", "1", "--jobs", "1")
    assert len(re.findall(r"cold / .*\d   target: ", out)) == 4
