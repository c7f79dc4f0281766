"""The kind `ptx`, with ptxas as the oracle."""

import random
import subprocess
from pathlib import Path

import pytest

from harness.causes.diff.findings import diff_texts
from harness.errors import BadArtifact
from harness.kinds import BUILT_IN
from harness.llvm.targets.nvptx import ptxas

KIND = BUILT_IN["ptx"]
KERNEL = Path(__file__).with_name("kernel.ptx").read_text()


def edited(edits, text=KERNEL):
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


COSMETIC = {
    "layout": {"\t": "  ", "\n": "\r\n", "[ %rd3 + 0 ]": "[%rd3+0]", "p; setp": "p;\n/* why */ setp"},
    "registers": {"%r10": "%r40", "%r<12>": "%r<41>", "%p1": "%p0"},
    "labels": {"$L__BB1_1": "$L__BB7_9", "$L__tmp0:": ""},
    "lines and paths": {"1 7 12": "1 9 2", "/src": "/other", ".b8 102": ".b8 103"},
    "no debug information": {KERNEL[KERNEL.index("\t.file") :]: "", "\t.loc": "//"},
}
REAL = {
    "a second statement on a line": {"vote.sync.all": "vote.sync.any"},
    "operand order": {"%r7, %r1, %r2": "%r7, %r2, %r1"},
    "which register is written again": {"add.s32 \t%r11, %r11": "add.s32 \t%r10, %r11"},
    "a predicate": {"@%p1": "@!%p1"},
    "a branch target": {"%p1 bra \t$L__BB1_1": "%p1 bra \t$L__BB1_2"},
    "a special register": {"%tid.x": "%tid.y"},
    "a register's type": {".reg .b64": ".reg .f64"},
    "the debug flag": {"sm_80": "sm_80, debug"},
    "a directive": {"reqntid 128": "reqntid 64"},
    "a register past its bank": {"%r<12>": "%r<11>"},
    "a label that is not defined": {"$L__BB1_2:": ""},
    "a file that is defined twice": {".file\t2": ".file\t1"},
}


@pytest.mark.parametrize("edits", COSMETIC.values(), ids=COSMETIC)
def test_cosmetic(edits):
    assert KIND.canonical(edited(edits)) == KIND.canonical(KERNEL)


@pytest.mark.parametrize("edits", REAL.values(), ids=REAL)
def test_real(edits):
    text = KIND.canonical(edited(edits))
    assert KIND.canonical(text) == text != KIND.canonical(KERNEL)
    ours, theirs = KIND.outline(edited(edits)), KIND.outline(KERNEL)
    assert (ours.shapes, ours.uses) != (theirs.shapes, theirs.uses)


def test_ptx_in_a_file_of_amdgpu_assembly_is_read_as_ptx():
    assert BUILT_IN["amdgcn"].canonical(KERNEL) == KIND.canonical(KERNEL)


def test_each_module_has_its_own_debug_information():
    assert KIND.canonical(KERNEL + edited(COSMETIC["lines and paths"])) == KIND.canonical(KERNEL) * 2


def test_a_diff_follows_the_data_flow():
    new = KIND.canonical(edited({"\tsub.s32 \t%r7, %r1,": "\tabs.s32 %r3, %r1;\n\tsub.s32 \t%r7, %r3,"}))
    diff = diff_texts(KERNEL, new, KIND)
    rows = [row for edit in diff.edits for entry in edit.entries for row in diff.rows(entry)]
    assert next(row.text for row in rows if row.sign == "+") == "%r6 = abs.s32 %r4"
    assert len(rows) <= 3


@pytest.fixture
def assemble(tmp_path):
    """Gives the machine code of each function, or None if ptxas refuses the text."""
    if not (found := ptxas.installed()):
        pytest.skip(ptxas.MISSING)

    def assemble(text):
        (tmp_path / "in.ptx").write_text(text)
        done = subprocess.run([found[0].path, "-arch=sm_80", "in.ptx"], cwd=tmp_path, capture_output=True)
        return None if done.returncode else code_sections((tmp_path / "elf.o").read_bytes())

    return assemble


def code_sections(elf):
    def number(at, size=8):
        return int.from_bytes(elf[at : at + size], "little")

    headers = range(number(0x28), number(0x28) + 64 * number(0x3C, 2), 64)
    executable = [at for at in headers if number(at + 8) & 4]
    return [elf[number(at + 24) : number(at + 24) + number(at + 32)] for at in executable]


def keeps_the_digest(text):
    try:
        return KIND.canonical(text) == KIND.canonical(KERNEL)
    except BadArtifact:
        return False


def test_an_edit_that_keeps_the_digest_gives_the_same_machine_code(assemble, mutants):
    code = assemble(KERNEL)
    assert code and assemble(KIND.canonical(KERNEL)) == code != assemble(edited(REAL["operand order"]))
    cosmetic = list(filter(keeps_the_digest, mutants(random.Random(0), KERNEL, 900)))
    assert len(cosmetic) > 25
    assert [text for text in cosmetic if assemble(text) != code] == []
