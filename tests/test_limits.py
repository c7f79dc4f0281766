"""What can be made again stays within its limit, and the least recently used goes first."""

import os
import re
from pathlib import Path

from harness import limits
from harness.limits import Limit
from harness.llvm.toolchains.cache import Cache, Cacheable
from harness.llvm.toolchains.llvm_answers import Rejected

BLOCK = 4096


def entries(folder, *blocks):
    """Files named 0, 1, ..., each used later than the one before."""
    for number, size in enumerate(blocks):
        (path := folder / str(number)).write_bytes(bytes(size * BLOCK - 1))
        os.utime(path, (number, number))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_least_recently_used_go_first(tmp_path):
    entries(tmp_path, 2, 2, 2, 2, 2)
    limits.mark_used(tmp_path / "0")
    Limit("", 6 * BLOCK).trim(tmp_path, in_use=[tmp_path / "1"])
    assert names(tmp_path) == ["0", "1", "3", "4"]
    Limit("", 100 * BLOCK, entries=2).trim(tmp_path)
    assert names(tmp_path) == ["0", "4"]
    Limit("", 1).trim(tmp_path)
    assert names(tmp_path) == ["0"]


def test_a_folder_counts_with_all_that_it_holds_but_not_with_what_it_links_to(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    entries(outside, 50)
    for number, name in enumerate(("old", "middle", "new")):
        (deep := tmp_path / "store" / name / "lib").mkdir(parents=True)
        entries(deep, 10)
        (deep / "link").symlink_to(outside)
        os.utime(deep.parent, (number, number))
    Limit("", 35 * BLOCK).trim(tmp_path / "store")
    assert names(tmp_path / "store") == ["middle", "new"] and names(outside) == ["0"]


def test_llvms_answers_never_pass_their_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MACHINE", Limit("", 32 * BLOCK, pattern=limits.MACHINE.pattern))
    for number in range(100):
        Cache(tmp_path).answer(f"{number % 7:02}{number}", lambda: Cacheable(Rejected("no")))
        assert min(number + 1, 24) <= len(list(tmp_path.glob("*/*"))) <= 32


def test_the_manual_gives_every_limit():
    text = (Path(__file__).parent.parent / "docs/commands.md").read_text()
    rows = re.findall(r"^\| `(\w+)/` \|.*\| (\d+) ([MG])B(?:, (\d+) \w+)? \|$", text, re.MULTILINE)
    told = {
        (name, int(size) << (20 if unit == "M" else 30), int(n) if n else None)
        for name, size, unit, n in rows
    }
    assert told == {(v.folder, v.size, v.entries) for v in vars(limits).values() if isinstance(v, Limit)}
