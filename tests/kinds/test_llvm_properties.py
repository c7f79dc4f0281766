"""Random programs, spelt in random ways, with llvmlite as the oracle."""

import random
import re
import sys
from pathlib import Path

import pytest
from llvmlite import ir

from harness.kinds import BUILT_IN
from harness.llvm import machine
from harness.llvm.toolchains.compiler import Accepted, Assembly, Compiler
from harness.llvm.toolchains.finding import find

canonical = BUILT_IN["llvm"].canonical
SEEDS = range(20)
OPERATIONS = ("add", "add nsw", "sub", "sub nuw", "mul", "xor", "and", "or")
AWKWARD = ("v{}", "b{}", "add{}", '"{}"', '"a; {}"', '"é #0 !{}"', '"%{} = {{"', "-.${}")


@pytest.fixture(scope="module")
def llvm():
    toolchain = find("llvm22", None, Path.cwd(), flavor_python=sys.executable, harness_python=sys.executable)
    with Compiler(toolchain, None) as compiler:
        yield compiler


def program(rng):
    """Statements as words. `%N` is the Nth local, in the order in which LLVM would number them."""
    lines, values, block, free = [], ["%1", "%2"], 3, 4
    for _ in range(rng.randint(1, 4)):
        for _ in range(rng.randint(2, 5)):
            operands = f"i32 {values[-1]} , {rng.choice([*values[:-1], str(rng.randint(2, 99))])}"
            call = f"call i32 @{rng.choice('gh')} ( i32 {values[-1]} ) #1"
            load = "load volatile i32 , ptr addrspace ( 1 ) %0 , align 4 , !range !0"
            lines.append(
                f"%{free} = " + rng.choice([f"{rng.choice(OPERATIONS)} {operands}"] * 4 + [call, load])
            )
            values.append(f"%{free}")
            free += 1
        test, side, join, merged = range(free, free + 4)
        lines += [
            f"%{test} = icmp slt i32 {values[-1]} , %1",
            f"br i1 %{test} , label %{side} , label %{join}",
            f"{side}:",
            f"store volatile i32 {values[-1]} , ptr addrspace ( 1 ) %0 , align 4",
            f"br label %{join}",
            f"{join}:",
            f"%{merged} = phi i32 [ {values[-1]} , %{block} ] , [ {rng.choice(values)} , %{side} ]",
        ]
        values.append(f"%{merged}")
        block, free = join, free + 4
    head = "define i32 @f ( ptr addrspace ( 1 ) %0 , i32 %1 , i32 %2 ) #0 {"
    rest = [
        "declare i32 @g ( i32 )",
        "declare i32 @h ( i32 ) #1",
        'attributes #0 = { nounwind "amdgpu-ieee"="false" }',
        "attributes #1 = { convergent }",
        "!0 = !{ i32 0 , i32 1000 }",
    ]
    return [head, "3:", *lines, f"ret i32 {values[-1]}", "}"], rest


def spelt(rng, body, rest):
    """The same program with other names, numbers, order and spacing."""
    names, number, lines = {}, 0, []
    for local in range(1 + max(map(int, re.findall(r"%(\d+)", " ".join(body))))):
        unnamed = rng.random() < 0.5
        names[str(local)] = str(number) if unnamed else rng.choice(AWKWARD).format(local)
        number += unnamed
    offset = rng.randrange(50)
    for line in [*body, *rng.sample(rest, len(rest))]:
        line = re.sub(r"(?<=[#!])\d+", lambda m: str(int(m[0]) + offset), line)
        defined = re.match(r"%(\d+) = |(\d+):", line)
        if defined and names[defined[1] or defined[2]].isdigit() and rng.random() < 0.5:
            line = line[defined.end() :]
        spaces = [" "] * 12 + ["  ", "\t", "\n", "\r\n", ' ; "%1 }\n']
        line = re.sub(" ", lambda _, spaces=spaces: rng.choice(spaces), line) if rng.random() < 0.3 else line
        lines.append(re.sub(r"(?<=%)\d+|^\d+(?=:)", lambda m: names[m[0]], line))
    return (
        'target triple = "amdgcn-amd-amdhsa"\n' + rng.choice(["\n", "\r\n", "\n\n", " "]).join(lines) + "\n"
    )


def instructions(llvm, text):
    result = llvm.compile(text, "gfx942")
    assert isinstance(result, Assembly), (result, text)
    return machine.comparable(result.text)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_spelling_has_one_canonical_text_that_compiles_alike(llvm, seed):
    rng = random.Random(seed)
    body, rest = program(rng)
    texts = [spelt(rng, body, rest) for _ in range(8)]
    assert [llvm.verify(text, "gfx942") for text in texts] == [Accepted()] * len(texts)
    (result,) = set(map(canonical, texts))
    assert canonical(result) == result
    assert instructions(llvm, result) == instructions(llvm, texts[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_change_of_one_word_gives_a_text_of_its_own(seed):
    rng = random.Random(seed)
    body, rest = program(rng)
    swaps = {"nsw": "nuw", "add": "sub", "volatile": "", "4": "8", "slt": "ult", "@g": "@h", "#1": "#0"}
    swaps |= {"%1": "%2", "%2": "%1", "%4": "%1", "%5": "%4", "%3": "%4", "#0": "", "!range": "!other"}
    programs = [body]
    for at, line in enumerate(body):
        words = line.split()
        for place, word in enumerate(words):
            if word in swaps and not (word[0] == "%" and 0 in (at, place)):
                changed = " ".join([*words[:place], swaps[word], *words[place + 1 :]])
                programs.append([*body[:at], changed, *body[at + 1 :]])
    assert len(programs) > 5
    assert len({canonical(spelt(rng, each, rest)) for each in programs}) == len(programs)


def built(seed, name, first=7):
    rng, word = random.Random(seed), ir.IntType(32)
    module = ir.Module(name())
    module.triple = "amdgcn-amd-amdhsa"
    function = ir.Function(module, ir.FunctionType(word, [word.as_pointer(1), word]), "f")
    function.attributes.add("nounwind")
    builder, values = ir.IRBuilder(function.append_basic_block(name())), [word(first), function.args[1]]
    values.append(builder.add(*values, name()))
    for _ in range(6):
        operation = rng.choice([builder.add, builder.mul, builder.xor])
        values.append(operation(values[-1], rng.choice(values), name()))
        with builder.if_then(builder.icmp_signed("<", values[-1], values[1], name())):
            store = builder.store(values[-1], function.args[0], align=4)
            store.set_metadata("nontemporal", module.add_metadata([word(1)]))
    builder.ret(values[-1])
    return str(module)


@pytest.mark.parametrize("seed", range(5))
def test_what_llvmlite_prints(llvm, seed):
    rng = random.Random(seed)
    text = built(seed, lambda: rng.choice(["x", "a b", "1", "v0", "b1;"]))
    assert canonical(text) == canonical(built(seed, str)) != canonical(built(seed, str, first=8))
    assert instructions(llvm, canonical(text)) == instructions(llvm, text)
