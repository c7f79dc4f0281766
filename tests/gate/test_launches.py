"""A declared launch is an invariant, a pinned rule, and one more trial for a drifted case."""

import sys

import pytest

# Only the standard library: `array` stands in for NumPy.
LAUNCHES = """
from array import array
from harness import Launch

def tripled(case):
    return [
        Launch(block=1, arguments=[array("i", [0]), x], expect={0: [3 * (x + case.params["n"])]})
        for x in (-case.params["n"], 777777)
    ]
"""
CASE = "alpha/gfx942/plain/n=1"


def declare(project):
    project.write("launches.py", LAUNCHES)
    project.edit("families/alpha.py", "[1, 2]}", '[1, 2]}, launch="launches:tripled"')
    return project


@pytest.fixture
def launched(project):
    declare(project).bless()
    project.commit()
    return project


def broken(report):
    return {case["id"]: case["violations"] for case in report["cases"] if case.get("violations")}


def test_a_wrong_result_cannot_be_blessed_even_the_first_time(project):
    declare(project).edit("compiler.py", "%sum, 3", "%sum, 4")
    found = broken(project.report("--evidence", "none", code=1))
    assert len(found) == 4
    wrong = "a wrong result in @alpha: element 0 of argument 0 is 3111112, but should be 2333334"
    assert found[CASE] == [{"check": "invariant", "name": "launch", "message": wrong}]
    assert f"golden run {CASE.replace('942', '1151')} --launch 2" in project.bless(code=1).text
    assert list(project.goldens("*.pins")) == ["beta.pins"]

    assert "as expected" in project.run("golden", "run", CASE, "--launch", "1", code=0).out
    assert wrong in project.run("golden", "run", CASE, "--launch", "2", code=1).out
    assert "it declares 2" in project.run("golden", "run", CASE, "--launch", "3", code=2).err


def test_adding_loosening_or_dropping_a_launch_needs_a_blessing(blessed):
    def rule_change():
        (cause,) = blessed.report("alpha", code=1)["causes"]
        return cause["summary"]

    declare(blessed)
    assert "`launch` changed: none →" in rule_change()
    blessed.bless()
    blessed.check(code=0)
    blessed.edit("launches.py", ", 777777)", ",)")
    assert "`launch` changed: function tripled" in rule_change()
    blessed.edit("launches.py", "[3 *", "[2 + 3 *")
    assert len(broken(blessed.report(code=1))) == 4  # Its bytes match its pin, but under another launch.
    blessed.edit("families/alpha.py", ', launch="launches:tripled"', "")
    assert rule_change().endswith("→ none")


def test_a_passing_check_calls_no_launch_and_imports_no_numpy(project):
    declare(project).edit("launches.py", "    return [", '    open("called", "w").close()\n    return [')
    project.bless()
    (project.root / "called").unlink()
    project.edit("compiler.py", "%product", "%renamed")  # A cosmetic change passes too.
    done = project.check("--no-cache", env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0)
    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "harness.gate.run" in loaded and not loaded & {"numpy", "harness.lanes.questions"}
    assert not (project.root / "called").exists()


def test_drift_is_judged_on_the_launch_whatever_the_cache_held_and_in_shards(launched):
    # Only x = 777777 shows this, and no inferred trial has it.
    hidden = "%low = and i32 %x, -2\n  %all = xor i32 %low, 123456\n  %key = mul i32 %all, 3\n"
    key = ((777777 & -2) ^ 123456) * 3
    hidden += f"  %hit = icmp eq i32 %key, {key}\n  %by = select i1 %hit, i32 5, i32 3\n"
    launched.edit("compiler.py", "%product = mul i32 %sum, 3", hidden + "  %product = mul i32 %sum, %by")
    report = launched.report(code=1)
    behaviours = {case["id"]: case["behaviour"] for case in report["cases"]}
    assert behaviours[CASE.replace("alpha", "beta")]["verdict"] == "unknown"  # It has no launch.
    assert behaviours[CASE]["verdict"] == "differs"
    assert behaviours[CASE]["options"] == ["--launch", "2"]
    launched.run("golden", "run", CASE, "--launch", "2", "--blessed", code=0)

    assert launched.report(code=1)["cases"] == report["cases"]
    shards = [launched.root.parent / f"{index}.json" for index in (1, 2)]
    for index, file in enumerate(shards, 1):
        launched.check("--shard", f"{index}/2", "--evidence", "none", "--json", file, code=1)
    assert launched.run("golden", "merge", *shards, "--json", "-", code=1).json["cases"] == report["cases"]

    launched.edit("launches.py", "777777", "5")
    behaviours = {case["id"]: case["behaviour"] for case in launched.report("alpha", code=1)["cases"]}
    assert behaviours[CASE]["verdict"] == "unknown"


FAULTS = {
    "None": "it gave None. Return a Launch",
    "1 / 0": "the launch function failed: ZeroDivisionError",
    "os._exit(3)": "exited with status 3",
    "Launch(arguments=['text'])": "a launch holds 'text'",
    "Launch(expect=[1])": "`expect` takes arrays by their position",
    "Launch(tolerance=float('inf'))": "`tolerance` is inf",
    "Launch(output='ir')": "`output` is 'ir'",
    "Launch(kernel='other')": "it cannot run: there is no kernel 'other'",
    "Launch(block=1, arguments=[bytes(4)], expect={1: 0})": "it cannot run: `expect` names argument 1",
    "Launch(block=1, arguments=[bytes(2)])": "bounds",
    "[]": None,
}


def test_a_launch_that_cannot_run_fails_its_case(project):
    body = "".join(f"    if n == {n}: return {given}\n" for n, given in enumerate(FAULTS))
    project.edit(
        "families/alpha.py", "@family", f"def launch(case):\n    n = case.params['n']\n{body}@family"
    )
    project.edit("families/alpha.py", "import compiler", "import compiler, os\nfrom harness import Launch")
    project.edit("families/alpha.py", "[1, 2]}", f"range({len(FAULTS)})}}, launch=launch")
    found = broken(project.report("alpha/gfx942", code=1))
    for n, words in enumerate(FAULTS.values()):
        violations = found.get(f"alpha/gfx942/plain/n={n}")
        assert words in violations[0]["message"] if words else not violations


def test_a_command_names_its_launch_and_needs_no_numpy_in_its_interpreter(project):
    bare = project.write("bare", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    project.write("launches.py", LAUNCHES + "import sys; assert sys.flags.no_site")
    project.write("emit.py", "import compiler, sys; print(compiler.lower('k', sys.argv[1], 1))")
    settings = f"""
        archs = ["gfx942"]
        flavors = ["bare"]
        [flavor.bare]
        python = "{bare}"
        [[command]]
        name = "k"
        run = ["{{python}}", "emit.py", "{{arch}}"]
        params = {{ n = [1, 2] }}
        launch = "launches:tripled"
    """
    project.write("golden.toml", settings)
    assert list(broken(project.report("k", code=1))) == ["k/gfx942/bare/n=2"]


def test_the_assembly_of_wrong_ir_cannot_be_blessed_alone(project):
    declare(project).edit("compiler.py", "%sum, 3", "%sum, 4")
    project.edit("golden.toml", "plain", "llvm22")
    project.edit("families/alpha.py", "launch=", "machine_code=True, launch=")
    assert "a wrong result" in project.bless("alpha/gfx942/*#asm", code=1).text
    assert not project.goldens("*.pins")


def test_a_launch_needs_ir(one):
    assert "`launch` needs an output of kind llvm" in one("return 'x'", "launch=print").check(code=2).err
