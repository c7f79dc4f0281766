"""Damaged input gets a result or a message, and never a traceback."""

import json
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from harness.causes.diff.findings import diff_texts, findings
from harness.errors import GoldenError
from harness.gate.rocke import golden_file
from harness.kinds import BUILT_IN
from harness.outcomes import Digests, Refusal
from harness.pins import blessing, file
from harness.project import config

IR = """\
%T = type { i32, ptr }
@table = global [1 x ptr] [ptr blockaddress(@f, %next)], align 8 #0
define i32 @f(i32, ptr %"p q") #0 !dbg !0 {
  %2 = load %T, ptr %"p q", !tbaa !1
  call void asm "; x", ""() nounwind
  switch i32 %0, label %next [ i32 1, label %next ]
next:
  %r = phi i32 [ %0, %1 ], [ %0, %1 ]
  br label %next, !llvm.loop !2
}
declare void @llvm.trap()
attributes #0 = { nounwind "a"="b" memory(none) }
!llvm.module.flags = !{!1}
!0 = distinct !DISubprogram(name: "f")
!1 = !{i32 1, !"x", i32 2}
!2 = distinct !{!2, !1}
"""
TEXTS = {
    "llvm": IR,
    "amdgcn": ".text\n.type k,@function\nk:\n.LBB0_1: s_branch .LBB0_1 ; x\n.section .debug_info\n.long 1\n",
    "json": '{"a": [1, 2.0, {"b": null}], "c": ["x", "y"]}',
    "text": "one 1\ntwo 2\n",
}
PINS = {
    "f/a/b/n=1": file.Pin(Digests("a" * 64, "b" * 64), "c" * 12),
    "f/a/b/n=2": file.Pin(Refusal("no"), "c" * 12),
}
RECORD = blessing.Blessing(
    "c" * 12, "Why", "Who", datetime(2027, 1, 1, tzinfo=UTC), None, False, None, "h", {}, {}, {}
)
TOML = """\
archs = ["a"]
flavors = ["b"]
scrub = [{ pattern = "x(y)", replace = "z" }]
[flavor.b]
env = { A = "1" }
[[command]]
name = "c"
run = ["echo", "{n}"]
params = { n = [1, 2] }
[[indexed]]
emitters = "*.py"
refusals = ["E"]
[[files]]
name = "d"
glob = "*.ll"
"""
PIECES = [*'{}[]()<>"%@#!=,:;\\\n -0', "é", "null", "1e999", "[]", "{}", "true", '""', "9" * 5000]


def damaged(text, count=400):
    chance = random.Random(1)
    for _ in range(count):
        result = text
        for _ in range(chance.randint(1, 3)):
            at, elsewhere = chance.randrange(len(text)), chance.randrange(len(text))
            piece = chance.choice([chance.choice(PIECES), text[elsewhere : elsewhere + 12], ""])
            result = result[:at] + piece + result[at + chance.choice([0, 1, 3, 10]) :]
        yield result


def accepted(parse, text):
    """How many damaged texts were read. Some must be and some not, or the damage tests nothing."""
    parse(text)
    count = 0
    for each in damaged(text):
        with suppress(GoldenError):
            parse(each)
            count += 1
    return count


@pytest.mark.parametrize("name", TEXTS)
def test_artifacts(name):
    kind = BUILT_IN[name]

    def compare(text):
        if kind.canonical(text) != kind.canonical(TEXTS[name]):
            assert findings(diff_texts(TEXTS[name], text, kind))

    assert accepted(compare, TEXTS[name]) > 0


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (
            lambda text: file.parse_sides("f", text, "f"),
            file.render("f", file.FamilyPins({"a": "b"}, "c" * 12, PINS)),
        ),
        (lambda text: blessing.parse(text, "f"), blessing.render(RECORD)),
        (
            lambda text: golden_file.checked(golden_file.load(text, "f"), "f", None),
            json.dumps({"schema": 2, "ll": {"a": {"f": {"0": "a" * 64}}}}),
        ),
    ],
    ids=["pins", "record", "rocke"],
)
def test_stored_files(parse, text):
    assert 0 < accepted(parse, text) < 400


def test_configuration(tmp_path):
    def load(text):
        (tmp_path / config.FILE).write_text(text)
        config.load(tmp_path)

    assert 0 < accepted(load, TOML) < 400
