"""A project whose pins, record and database the first release wrote."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.kinds import BUILT_IN

SOURCE = "families/kernels.py"
TODAY = f"canonicalizer llvm {BUILT_IN['llvm'].version}"


@pytest.fixture
def released(empty):
    shutil.copytree(Path(__file__).with_name("released"), empty.root, dirs_exist_ok=True)
    empty.write(".golden/.gitignore", "*\n")
    with closing(sqlite3.connect(empty.root / ".golden/golden.db")) as database:
        database.executescript((empty.root / "database.sql").read_text())
    empty.commit("Start")
    return empty


@pytest.fixture
def recanonicalized(released):
    """`released`, as if its canonicalizer had given every kernel another digest than today's does."""
    pins = released.root / "goldens/kernel.pins"
    text = re.sub(r"(?<= )\w{64}(?= \w{12}$)", lambda digest: digest[0][::-1], pins.read_text(), flags=re.M)
    pins.write_text(text.replace("llvm 1", "llvm 0"))
    released.git("commit", "-q", "--amend", "-am", "Start")
    return released
