"""What processes and native code use is watched with strace, and nothing has to be declared."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness.emit.worker.trace.recorder import Recorder
from harness.emit.worker.trace.started import Started
from harness.emit.worker.trace.syscalls import SyscallReader

FAST = ("--evidence", "none", "-j1")

# By family: a shell script, and the file whose writing must fail it.
SCRIPTS = {
    "argument": ("sed --file=argument/x argument/x", "argument/x"),
    "missing": ("test -e missing/new; echo $?", "missing/new"),
    "listed": ("echo listed/*", "listed/new"),
    "folder_time": ("stat -c %y folder_time", "folder_time/new"),
    "open_folder": ("stat -c %y - < open_folder", "open_folder/new"),
    "hidden": ("ls -A hidden", "hidden/.git/new"),
    "moved": ("cd moved && test -s new; echo $?", "moved/new"),
    "linked": ("ln -s $PWD/linked {tmp}/l; test -e {tmp}/l/new; echo $?; rm {tmp}/l", "linked/new"),
    "shadowed": ("PATH=shadowed:$PATH; basename a/b", "shadowed/basename"),
    "interpreted": ("interpreted/script", "interpreted/shell"),
}


def command(name, *argv):
    return f'[[command]]\nname = "{name}"\nkind = "text"\nrun = {json.dumps(argv)}\n'


def failing(report):
    return {case["id"].partition("/")[0] for case in report["cases"] if case["status"] != "match"}


def test_each_way_in_which_a_program_looks_at_files(quick, strace):
    quick.write("golden.toml", "".join(command(name, "sh", "-c", run) for name, (run, _) in SCRIPTS.items()))
    for name in SCRIPTS:
        quick.write(f"{name}/x", "p\n")
    quick.write("interpreted/script", f"#!{quick.root}/interpreted/shell\n").chmod(0o755)
    shutil.copy(shutil.which("echo"), quick.root / "interpreted/shell")
    quick.bless()
    assert quick.report(*FAST, code=0)["cache"]["not_kept"] == {}
    quick.write("unrelated", "")
    assert quick.report(*FAST, code=0)["cache"]["reused"] == len(SCRIPTS)
    for _, file in SCRIPTS.values():
        quick.write(file, "#!/bin/sh\n=\n" if file.endswith("x") else "#!/bin/sh\necho 2\n").chmod(0o755)
    assert failing(quick.report(*FAST, code=1)) == set(SCRIPTS)


@pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang-22")
def test_clangs_headers_and_configuration(quick, strace):
    clang = ("clang-22", "-E", "-P", "-Ifirst", "-Isecond")
    quick.write("golden.toml", command("h", *clang, "h.c") + command("c", *clang, "--config=./k.cfg", "c.c"))
    for name, text in {"h.c": "#include <k.h>", "second/k.h": "3", "c.c": "K", "k.cfg": "-DK=3"}.items():
        quick.write(name, text)
    (quick.root / "first").mkdir()
    quick.bless()
    quick.check("--json", "report.json", code=0)
    assert quick.report(code=0)["cache"]["reused"] == 2
    quick.write("first/k.h", "5")
    quick.write("k.cfg", "-DK=5")
    report = quick.report(*FAST, code=1)
    assert report["cache"]["ran"] == {"c": "k.cfg changed", "h": "first/k.h is new"}
    assert failing(report) == {"c", "h"}


def test_native_code_loaded_at_import_is_watched_in_each_worker(pair, strace):
    top = "import ctypes, greenlet\naccess = ctypes.CDLL(None).access"
    project = pair('access(b"flag", 0)', top=top)
    project.check(code=0)
    project.write("unrelated.py", "")
    project.edit("families/b.py", "return", "return ")
    assert project.report(code=0)["cache"]["ran"] == {"b": "families/b.py changed"}
    project.write("flag", "")
    assert failing(project.report(*FAST, code=1)) == {"a"}


@pytest.mark.parametrize("pool", ["ProcessPoolExecutor", "InterpreterPoolExecutor"])
def test_work_that_is_handed_to_another_interpreter(one, strace, pool):
    body = (
        f"import lib, concurrent.futures as f\nwith f.{pool}(1) as pool: return pool.submit(lib.get).result()"
    )
    project = one(body)
    project.write("lib.py", "def get(): return open('x').read() + 'a'")
    project.write("x", "1")
    project.bless(*FAST)
    assert project.report(*FAST, code=0)["cache"]["not_kept"] == {}
    project.write("x", "2")
    assert project.report(*FAST, code=1)["cache"]["ran"] == {"f": "x changed"}


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (None, "it starts cat, and strace is not installed. Install it"),
        ("echo 'strace: attach: Operation not permitted' >&2", "(Operation not permitted). Allow ptrace"),
    ],
    ids=["missing", "refused"],
)
def test_without_strace_a_process_always_runs(quick, script, advice):
    quick.write("golden.toml", command("c", shutil.which("cat"), "x") + 'inputs = ["x"]')
    quick.write("x", "1")
    if script:
        quick.write("bin/strace", f"#!/bin/sh\n{script}\n").chmod(0o755)
    quick.bless()
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{quick.root / 'bin'}"}
    for _ in range(2):
        said = " ".join(quick.check("--why", env=path, code=0).out.split())
        assert advice in said and "reused" not in said


def test_what_cannot_be_followed_is_not_cached(quick, strace):
    # LeakSanitizer fails in this way when it is traced.
    shy = (
        "grep -q 'TracerPid:.0' /proc/$$/status || { echo 'does not work under ptrace' >&2; exit 1; }; echo 1"
    )
    scripts = {"shy": shy, "live": "wc -l < /proc/uptime", "fifo": "mkfifo {tmp}/f; echo 1"}
    quick.write("golden.toml", "".join(command(name, "sh", "-c", run) for name, run in scripts.items()))
    quick.bless()
    assert quick.report(*FAST, code=0)["cache"]["not_kept"] == {
        "fifo": "it makes the system call mknodat",
        "live": "it reads /proc/uptime",
        "shy": "it runs a program that does not work under strace",
    }


def test_a_process_that_outlives_the_import_could_serve_every_family(pair, strace):
    project = pair("1", top="server = subprocess.Popen(['cat'], stdin=subprocess.PIPE)")
    assert (
        project.report(code=0)["cache"]["not_kept"]["b"] == "importing the families leaves a process running"
    )


def read_log(folder, *lines):
    """`[text]` stands for strace's hex."""
    recorder = Recorder("/scratch")
    pieces = "\n".join(lines).replace("]", "[").split("[")
    pieces[1::2] = ["".join(f"\\x{byte:02x}" for byte in piece.encode()) for piece in pieces[1::2]]
    SyscallReader(recorder, Started(), ["1"], str(folder)).read("".join(pieces).split("\n"))
    return recorder.news()


def test_a_child_that_is_logged_before_its_start_has_its_parents_folder(tmp_path):
    trace = read_log(
        tmp_path,
        '1 chdir("[sub]") = 0',
        "1 vfork( <unfinished ...>",
        '2 access("[k.h]", F_OK) = -1 ENOENT (No such file or directory)',
        "1 <... vfork resumed>) = 2",
    )
    assert trace.facts[f"stat {tmp_path}/sub/k.h"] == "absent" and not trace.unseen
    assert trace.facts[f"type {tmp_path}/sub"] == "unsteady"  # The log found it, and it is not there now.


@pytest.mark.parametrize(
    "line",
    [
        "1 socket(AF_INET, SOCK_STREAM, 0) = 3",
        '1 connect(3, {sa_family=AF_UNIX, sun_path="[server]"}, 9) = 0',
        "1 io_uring_setup(8, 0x1) = 3",
        "1 clone(flags=CLONE_NEWNS) = 2",
        '7 access("[x]", F_OK) = 0',
        "1 half a line",
        "no line of strace's",
    ],
)
def test_a_line_that_is_not_understood(tmp_path, line):
    assert read_log(tmp_path, line).unseen


def test_a_program_may_ask_about_itself_by_number_but_not_about_another(tmp_path):
    assert read_log(tmp_path, '1 readlink("[/proc/1/exe]", 0x1, 9) = 4') is None
    assert read_log(tmp_path, '1 readlink("[/proc/2/exe]", 0x1, 9) = 4').unseen
