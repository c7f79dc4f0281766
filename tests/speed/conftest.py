import textwrap

import pytest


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
