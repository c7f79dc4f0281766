"""A cached check loads little, and its shortcut past Typer changes no answer."""

from importlib.util import find_spec

import pytest


def test_a_cached_check_loads_nothing_heavy(blessed):
    blessed.check(code=0)
    done = blessed.check(env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0)
    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "harness.gate.run" in loaded
    heavy = {"numpy", "typer", "pydantic", "sqlalchemy", "fastapi", "harness.emit.pool", "harness.kinds"}
    assert all(map(find_spec, heavy)), "a module was renamed, so its absence would prove nothing"
    assert not loaded & heavy


def test_plain_and_full_parsing_agree(blessed):
    plain = blessed.check("alpha", "-j", "1", "--no-cache", "--json", "-", code=0).json
    assert plain == blessed.check("alpha", "-j1", "--no-cache", "--json=-", code=0).json
    assert len(plain["cases"]) == 4
    assert "alpha ran: " in blessed.check("--why", code=0).out


@pytest.mark.parametrize("mistake", [("-j", "0"), ("--json",)])
def test_a_mistake_gets_the_usual_message(empty, mistake):
    assert mistake[0] in empty.check(*mistake, code=2).err
