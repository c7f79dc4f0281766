"""Each mistake is named, with what would do."""

import pytest

from harness.errors import GoldenError
from harness.project import config
from harness.project.declare import declare

COMMAND = '[[command]]\nname = "c"\n'


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("archs = [", "not valid TOML"),
        ('arch = ["a"]', "Did you mean 'archs'"),
        ('archs = "gfx942"', "takes a list"),
        ("archs = []", "one or more"),
        ('flavors = ["a", "a"]', "twice"),
        ('compare = "loose"', '"canonical" or "exact"'),
        ("timeout = 0", "seconds"),
        ('families = "absent"', "no folder"),
        ('pass_env = ["GOLDEN_TOKEN"]', "never get"),
        ("env = { A = 1 }", "strings by name"),
        ("[flavor.llvm20]", "not in `flavors`"),
        ('scrub = [{ pattern = "(" }]', "not valid"),
        ('[kind.llvm]\ncanonicalizer = "a:b"', "built in"),
        (COMMAND + 'run = "clang -S"', "no shell"),
        (COMMAND + 'run = ["x", "{opt}"]', "is no parameter"),
        (COMMAND + 'run = ["x"]\narchs = ["a"]', "move it above"),
        (COMMAND + 'run = ["x"]\nparams = { n = 1 }', "takes a list"),
    ],
)
def test_in_golden_toml(tmp_path, toml, message):
    (tmp_path / "golden.toml").write_text(toml)
    with pytest.raises(GoldenError, match=f"golden.toml.*{message}"):
        config.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param": {}}, "Did you mean 'params'"),
        ({"name": "a/b"}, "cannot name"),
        ({"params": {"n": []}}, "gives no case"),
        ({"params": {"n": [object()]}}, "no stable spelling"),
        ({"params": {"a": range(10**4), "b": range(10**4)}}, "limit"),
        ({"unsupported": {"gfx90a": ""}}, "reason"),
        ({"kind": "text", "machine_code": True}, "kind llvm"),
    ],
)
def test_in_a_family(options, message):
    with pytest.raises(GoldenError, match=message):
        dict(declare(print, "here", {"name": "f", **options}).kinds)


def test_the_command_exits_2(one):
    assert "Did you mean 'llvm'" in one('return "x"', kind="lvm").check(code=2).err
