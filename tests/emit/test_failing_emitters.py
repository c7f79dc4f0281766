"""Whatever befalls one case costs that case, and leaves no process."""

import signal

import pytest

FAULTS = {
    "raise": ('raise KeyError("lost")', "KeyError: 'lost'"),
    "exit": ("sys.exit(0)", "SystemExit"),
    "quit": ("os._exit(0)", "exited with status 0"),
    "abort": ('os.write(2, b"LLVM ERROR"); os.abort()', "LLVM ERROR"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "hang": ("time.sleep(600)", "timed out"),
    "big": ('return "x" * (2 << 20)', "max_output_mb"),
    "flood": ('[(os.write(1, b"x" * 99999), time.sleep(0.01)) for _ in range(9999)]', "printed more than"),
    "empty": ('return " \\n"', "empty"),
    "none": ("return None", "returned NoneType"),
    "reasonless": ('raise Refused("")', "needs a reason"),
}


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_each_fault_is_one_error(one, start):
    body = "".join(f'if n == "{name}": {code}\n' for name, (code, _) in FAULTS.items()) + "return n"
    toml = f'max_output_mb = 1\nstart_method = "{start}"'
    project = one(body, "timeout=3", toml, params=["first", *FAULTS, "last"])
    cases = {case["id"].removeprefix("f/-/-/n="): case for case in project.report(code=1)["cases"]}
    for name, (_, expected) in FAULTS.items():
        assert cases[name]["status"] == "error"
        assert expected in cases[name]["error"] + cases[name]["detail"]
    assert cases["first"]["status"] == cases["last"]["status"] == "new"
    assert 'f.py", line' in cases["raise"]["detail"] and 'f.py", line' in cases["hang"]["detail"]


def test_a_crash_among_cases_that_are_answered_together(one):
    project = one("if n in (3, 40): os._exit(1)\nreturn str(n)", params="range(64)")
    cases = project.report("-j1", code=1)["cases"]
    assert len(cases) == 64
    assert {case["id"] for case in cases if case["status"] != "new"} == {"f/-/-/n=3", "f/-/-/n=40"}


def test_ir_that_cannot_be_blessed(one):
    texts = [
        "; nothing",
        "declare void @f()",
        'target triple = "x"\ndefine void @f() { ret void }',
        "define i1 @f() {",
    ]
    project = one(f"return {texts}[n]", 'triple="amdgcn-amd-amdhsa"', kind="llvm", params="range(4)")
    errors = [case["error"] for case in project.report(code=1)["cases"]]
    for expected, error in zip(["comments", "no function", "triple 'x'", "cut short"], errors, strict=True):
        assert expected in error
    project.bless(code=1)
    assert not project.goldens()


def test_noise_reaches_neither_the_report_nor_the_artifact(one):
    project = one('print("noise"); os.system("echo noise >&2"); return "x"', top='os.write(1, b"noise")')
    project.bless()
    done = project.check("--json", "-", code=0)
    assert done.json["verdict"] == "pass" and "noise" not in done.text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process(one, until, is_running, tmp_path, number):
    project = one(
        """
        children = [subprocess.Popen(["sleep", "60"], start_new_session=own).pid for own in (False, True)]
        open("part", "w").write(" ".join(map(str, [os.getpid(), os.getppid(), *children])))
        os.rename("part", "pids")
        time.sleep(60)
        """,
        params=[1],
    )
    (tmp_path / "scratch").mkdir()

    def interruptible():  # A background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with project.start(
        "check-golden", env={"TMPDIR": str(tmp_path / "scratch")}, preexec_fn=interruptible
    ) as run:
        until((project.root / "pids").exists)
        pids = (project.root / "pids").read_text().split()
        assert all(map(is_running, pids))
        run.send_signal(number)
        assert "Traceback" not in run.communicate()[1]
    if number == signal.SIGKILL:
        until(lambda: not any(map(is_running, pids)))
    else:
        assert run.returncode == 128 + number
        assert not any(map(is_running, pids)) and not any((tmp_path / "scratch").iterdir())
