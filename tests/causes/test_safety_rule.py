"""Nothing changes unseen: every changed line is in an edit, and every edit in one cause."""

import random
import re
from collections import Counter
from functools import cache

import pytest

from harness.causes.diff.alignment import Alignment
from harness.causes.diff.findings import findings
from harness.causes.grouping.group import Grouping
from harness.errors import BadArtifact
from harness.kinds import BUILT_IN

from .drifts import EDITS, causes, diff, drifted, editing, kernel, move, numbered, rows, swap

LLVM = BUILT_IN["llvm"]

STRAYS = {
    "predicate": editing("icmp ult", "icmp ule"),
    "flag on another operation": editing("add nuw", "add"),
    "constant": editing("%i, 1", "%i, 3"),
    "alignment": editing("align 2", "align 1"),
    "opcode": editing("= sub", "= add"),
    "swapped operands": editing(r"(fadd float) (%\w+), (%\w+)", r"\1 \3, \2"),
    "swapped targets": editing("label %loop, label %tail", "label %tail, label %loop"),
    "another value": editing("%m to float", "%n to float"),
    "phi": editing(r"\[ 0, %entry", "[ %tid, %entry"),
    "inserted": editing("(?=  %narrow)", "  fence seq_cst\n"),
    "inserted twin": editing("(  store .*\n)", r"\1\1"),
    "removed": editing("  store .*\n", ""),
    "moved store": lambda text: move(text, "%old", "%narrow"),
    "moved arithmetic": lambda text: move(text, "%to", "%narrow"),
    "type": editing("getelementptr float", "getelementptr double"),
    "attribute": editing("nounwind", "nounwind convergent"),
    "metadata": editing('!"root"', '!"other"'),
    "global": editing("internal ", ""),
    "triple": editing("amdhsa", "amdpal"),
}


def mutated(text, rng):
    """Lines and words are dropped, repeated and exchanged, so the result need not be valid."""
    lines = text.splitlines()
    for _ in range(rng.choice([1, 1, 2, 5, 25])):
        at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        words = lines[at].split(" ")
        words[rng.randrange(len(words))] = rng.choice([*lines[other].split(" "), "7", "%tid", ""])
        choices = [[], [lines[other], lines[at]], [" ".join(words)], [" ".join(words)]]
        lines[at : at + 1] = rng.choice(choices)
    return "\n".join(lines) + "\n"


def mutants(count, kind):
    rng = random.Random(kind)
    for seed in range(count):
        old = kernel(seed % 7)
        new = mutated(rng.choice(list(EDITS.values()))(old), rng)
        try:
            if BUILT_IN[kind].canonical(old) != BUILT_IN[kind].canonical(new):
                yield (old, new) if seed % 2 else (new, old)
        except BadArtifact:
            continue


@pytest.mark.parametrize("kind", ["llvm", "amdgcn", "text"])
def test_every_changed_row_is_in_an_edit_and_every_edit_in_one_cause(kind):
    pairs = dict(enumerate(mutants(200, kind)))
    assert len(pairs) > 80
    found = causes(pairs, kind)
    for case, pair in pairs.items():
        each = diff(*pair, kind)
        shown = {entry for entry in range(each.size) if each.rows(entry)[0].sign != " "}
        assert shown
        assert shown <= {entry for edit in each.edits for entry in edit.entries}
        owners = Counter(s for cause in found if case in cause.cases for s in cause.signatures)
        assert {owners[edit.signature] for edit in each.edits} == {1}


def test_the_rows_of_a_text_rebuild_both_sides():
    for old, new in mutants(100, "text"):
        found = rows(diff(old, new, "text"))
        assert [row.text for row in found if row.sign != "+"] == old.splitlines()
        assert [row.text for row in found if row.sign != "-"] == new.splitlines()


def test_the_rows_of_ir_rebuild_both_sides_up_to_local_names():
    def anonymous(found):
        names, lines = {}, [row.text for row in found if row.section.startswith("@kernel")]
        local = r"(?<=%)[\w.]+|^[\w.]+(?=:$)"
        return [re.sub(local, lambda m: str(names.setdefault(m[0], len(names))), line) for line in lines]

    rng, edits = random.Random(1), [*EDITS.values()]
    for seed in range(100):
        old = new = kernel(seed)
        for edit in [*rng.sample(edits, 3), rng.choice([*STRAYS.values()])]:
            new = edit(new)
        old, new = numbered(old), numbered(new)
        found = rows(diff(old, new))
        for text, other in ((old, "+"), (new, "-")):
            alone = rows_of(text)
            assert anonymous(row for row in found if row.sign != other) == anonymous(alone)


def rows_of(text):
    alignment = Alignment(LLVM.outline(text), LLVM.outline(text))
    return [row for entry in range(len(alignment.entries)) for row in alignment.rows(entry)]


@cache
def look_alikes(edit, count=20):
    return {case: findings(diff(*pair)) for case, pair in drifted(EDITS[edit], count).items()}


def own_causes(others, old, new):
    grouping = Grouping()
    for case, found in (others | {"stray": findings(diff(old, new))}).items():
        grouping.add(case, found)
    return [cause for cause in grouping.causes() if cause.cases == ("stray",)]


@pytest.mark.parametrize("edit", EDITS)
def test_a_stray_of_any_sort_has_a_cause_of_its_own(edit):
    rng = random.Random(edit)
    for name, stray in STRAYS.items():
        if (edit, name) == ("targets", "swapped targets"):  # That is the common edit, made once more.
            continue
        old = kernel(rng.randrange(20))
        assert own_causes(look_alikes(edit), old, EDITS[edit](old)) == []
        assert own_causes(look_alikes(edit), old, stray(EDITS[edit](old))), name


@pytest.mark.parametrize("edit", EDITS)
def test_a_random_stray_has_a_cause_of_its_own(edit):
    """Within the lines that the common edit left alone, a value or a number becomes another."""
    rng = random.Random(edit)
    for _ in range(40):
        old = kernel(rng.randrange(20))
        new = EDITS[edit](old)
        line = rng.choice(
            [line for line in new.splitlines() if line[:2] == "  " and line in old.splitlines()]
        )
        if tokens := list(re.finditer(r"(?<=\S )%\w+|(?<=, )\d+", line)):
            token = rng.choice(tokens)
            other = rng.choice(sorted({"%tid", "%gid", "%n", "%x1", "77"} - {token[0]}))
            stray = line[: token.start()] + other + line[token.end() :]
            assert own_causes(look_alikes(edit), old, new.replace(line, stray, 1)), stray


@pytest.mark.parametrize(
    ("edit", "pairs"),
    [
        ("freeze", ("%base, %tid", "%base, %frozen")),
        ("freeze", ("freeze i32 %gid", "freeze i32 %tid")),
        ("barrier", (r"(declare void .*barrier\(\))", r"\1 nounwind")),
        ("unrolled", ("%next, 1", "%next, 2")),
        ("unrolled", ("%value2 = load", "%value2 = load volatile")),
        ("unrolled", ("fadd float %sum, %term2", "fadd float %sum, %term")),
        ("unrolled", (r"(%at2 = sub i32) (%\w+), (%\w+)", r"\1 \3, \2")),
        ("attribute", ('"1,64"', '"1,32"')),
        ("lds", ("align 16", "align 8")),
    ],
)
def test_a_stray_within_the_common_edit_has_a_cause_of_its_own(edit, pairs):
    assert own_causes(look_alikes(edit), kernel(3), swap(EDITS[edit](kernel(3)), *pairs))


def test_one_stray_among_500_look_alikes():
    (cause,) = own_causes(look_alikes("flag", 500), kernel(0), STRAYS["predicate"](EDITS["flag"](kernel(0))))
    assert cause.summary == "icmp: ult → ule"
