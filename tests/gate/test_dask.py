"""A real scheduler and real workers, on loopback."""

import json
import shutil
import time

import pytest
from distributed import Client

from .test_launches import broken, declare


@pytest.fixture
def cluster(empty, tmp_path):
    """Gives the address, and a function that starts a worker."""
    quiet = {"stdout": None, "stderr": None}
    outside, file = empty.at(tmp_path / "cluster"), tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    processes = [outside.start("dask", "scheduler", *local, "--port", "0", "--scheduler-file", file, **quiet)]
    try:
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with Client(address) as client:

            def workers(count, **env):
                before = set(client.nthreads())
                argv = (
                    "dask",
                    "worker",
                    address,
                    *local,
                    "--nthreads",
                    "1",
                    "--no-nanny",
                    "--local-directory",
                    ".",
                )
                started = [outside.start(*argv, env=env, **quiet) for _ in range(count)]
                processes.extend(started)
                while len(set(client.nthreads()) - before) < count:
                    assert all(each.poll() is None for each in started)
                    time.sleep(0.05)
                return started

            yield address, workers
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_reports_what_one_machine_does_though_a_worker_is_killed(project, cluster, tmp_path):
    address, workers = cluster
    project.edit("golden.toml", '["plain"]', '["llvm22"]\npass_env = ["LEVEL"]')
    hold, held = tmp_path / "hold", tmp_path / "held"
    waits = f"""    assert os.environ["LEVEL"] == "3" and "PRIVATE" not in os.environ
    if os.path.exists({str(hold)!r}):
        os.rename({str(hold)!r}, {str(held)!r})
        time.sleep(100)
    return"""
    project.edit("families/alpha.py", "    return", waits)
    project.edit("families/alpha.py", "import compiler", "import compiler, os, time")
    project.env["LEVEL"] = "3"
    declare(project).bless()
    project.commit()
    project.edit("compiler.py", "%sum, 3", "%sum, 5")
    copy = shutil.copytree(project.root, tmp_path / "copy", ignore=shutil.ignore_patterns(".golden"))
    (first,) = workers(1, GOLDEN_PROJECT=str(copy), PRIVATE="1")
    shutil.rmtree(project.root / ".golden/machine")
    hold.touch()
    imports = tmp_path / "imports"
    options = {"env": {"PYTHONPROFILEIMPORTTIME": "1"}, "stderr": imports.open("w")}
    with (
        options["stderr"],
        project.start("check-golden", "--dask", address, "--json", "-", **options) as check,
    ):
        while not held.exists():
            assert check.poll() is None, check.communicate()
            time.sleep(0.05)
        first.kill()
        workers(1, GOLDEN_PROJECT=str(copy), PRIVATE="1")
        out, _ = check.communicate(timeout=120)
    assert check.returncode == 1, out + imports.read_text()
    loaded = {line.rpartition("|")[2].strip() for line in imports.read_text().splitlines()}
    # Kernels were run and compiled on the workers alone.
    assert "harness.lanes.questions" in loaded
    assert not loaded & {"harness.lanes.running", "harness.llvm.toolchains.compiler"}
    assert (copy / ".golden/machine").exists()
    there, here = json.loads(out), project.report("--no-cache", code=1)
    assert there["causes"][0]["evidence"]["examined"] == len(there["causes"][0]["cases"])
    assert len(broken(there)) == 4 and {case["behaviour"]["verdict"] for case in there["cases"]} == {
        "differs"
    }
    assert there | {"cache": None} == here | {"cache": None}

    (copy / "compiler.py").write_text("")
    assert "compiler.py differs" in project.check("--dask", address, code=2).err


def test_an_empty_address_is_refused(project):
    assert "scheduler's address" in project.check("--dask", "", code=2).err
