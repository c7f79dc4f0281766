"""Fixtures that write a project of one or two families, and that run a command on a terminal."""

import os
import pty
import select
import textwrap

import pytest

from .tracebacks import is_a_crash


@pytest.fixture
def one(empty):
    """Writes a project whose one family, `f`, has `body` and emits text for the cases n=1 and n=2."""

    def write(body, options="", toml="", top="", kind="text", params="[1, 2]"):
        empty.write("golden.toml", textwrap.dedent(toml))
        kind = f'kind="{kind}", ' if kind else ""
        empty.write(
            "families/f.py",
            "import os, signal, subprocess, sys, time\nfrom harness import *\n"
            f"{textwrap.dedent(top)}\n"
            f'@family({kind}params={{"n": {params}}}, {options})\n'
            'def f(case):\n    n = case.params["n"]\n'
            + textwrap.indent(textwrap.dedent(body), "    ")
            + "\n",
        )
        return empty

    return write


@pytest.fixture
def on_terminal():
    """Runs a command on a pty, typing each answer after its question. Gives the status and the screen."""

    def run(project, *argv, answers=()):
        ours, theirs = pty.openpty()
        screen, seen, answers = b"", 0, list(answers)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with project.start(*argv, env={"TERM": "xterm", "NO_COLOR": "1"}, **streams) as process:
            os.close(theirs)
            try:
                while select.select([ours], [], [], 60)[0] and (data := os.read(ours, 65536)):
                    screen += data
                    if answers and answers[0][0].encode() in screen[seen:]:
                        seen = len(screen)
                        os.write(ours, answers.pop(0)[1].encode() + b"\n")
                process.kill()
            except OSError:  # Linux's end of file on a pty.
                pass
        os.close(ours)
        assert not answers, screen.decode()
        assert not is_a_crash("", screen.decode(), is_ours=True), screen.decode()
        return process.returncode, screen.decode()

    return run


@pytest.fixture
def pair(empty):
    """Writes and blesses the text families `a` and `b`, which return the expression `body`."""

    def write(body, top="", options="", toml="", files=None, other='"b"'):
        empty.write("golden.toml", toml)
        for name, text in (files or {}).items():
            empty.write(name, text)
        for name, value, head, extra in (("a", body, top, options), ("b", other, "", "")):
            empty.write(
                f"families/{name}.py",
                "import glob, os, subprocess, sys\nfrom pathlib import Path\nfrom harness import *\n"
                f'{textwrap.dedent(head)}\n@family(kind="text", params={{"n": [1, 2]}}, {extra})\n'
                f"def {name}(case):\n    return repr({value})\n",
            )
        empty.bless("-j1")
        return empty

    return write
