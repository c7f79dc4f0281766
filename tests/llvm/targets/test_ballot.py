from collections.abc import Callable

import pytest
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]

from harness.invariants import Subject, ballot_fits_wave

Make = Callable[..., Subject]
OLD = "%all = icmp eq i64 %b, -1"


def module(test: str = OLD, attributes: str = "") -> str:
    return f"""target triple = "amdgcn-amd-amdhsa"
    define internal i64 @vote(i1 %p) {attributes} {{
      %b = call i64 @llvm.amdgcn.ballot.i64(i1 %p)
      ret i64 %b
    }}
    define i1 @wave_all(i1 %p, i64 %other) {attributes} {{
      %slot = alloca i64, addrspace(5)
      %b = tail call i64 @llvm.amdgcn.ballot.i64(i1 %p) ; %all = icmp eq i64 %b, -1
      {test}
      ret i1 %all
    }}"""


STORE, LOAD = "store i64 %b, ptr addrspace(5) %slot\n", "%c = load i64, ptr addrspace(5) %slot\n"
COPY = "%all = icmp eq i64 %c, -1"


@pytest.mark.parametrize(
    "test",
    [
        OLD,
        "%all = icmp ne i64 -1, %b",
        "%all = icmp eq i64 %b, 18446744073709551615",
        "%all = icmp eq i64 %b, u0xFFFFFFFFFFFFFFFF",
        "%c = xor i64 %b, -1\n%all = icmp eq i64 %c, 0",
        "%c = and i64 %other, %b\n" + COPY,
        "%n = call i32 @llvm.amdgcn.ballot.i32(i1 %p)\n%c = zext i32 %n to i64\n" + COPY,
        "%c = call i64 @vote(i1 %p)\n" + COPY,
        "br label %next\nnext:\n%c = phi i64 [%b, %0]\n" + COPY,
        STORE + LOAD + COPY,
        "%d = call i64 @vote(i1 %p)\n%c = or i64 %b, %d\n" + COPY,
        "%c = select i1 %p, i64 %b, i64 0\n" + COPY,
    ],
)
def test_a_wave32_ballot_is_never_minus_one(subject: Make, test: str) -> None:
    (message,) = ballot_fits_wave(subject(module(test), "gfx1151"))
    assert message.startswith("@wave_all compares a ballot with -1") and "4294967295" in message
    assert ballot_fits_wave(subject(module(test), "gfx942")) == []


@pytest.mark.parametrize(
    "test",
    [
        "%all = icmp eq i64 %b, 4294967295",
        "%all = icmp eq i64 %b, 0",
        "%all = icmp eq i64 %other, -1",
        "%c = trunc i64 %b to i32\n%all = icmp eq i32 %c, -1",
        "%c = or i64 %b, -4294967296\n" + COPY,
        "%c = select i1 %p, i64 %b, i64 -1\n" + COPY,
        "%d = select i1 %p, i64 %b, i64 %other\n%c = freeze i64 %d\n" + COPY,
        "%n = xor i64 %b, -1\n%c = and i64 %n, %other\n%all = icmp eq i64 %c, 0",
        STORE + "store i64 %other, ptr addrspace(5) %slot\n" + LOAD + COPY,
    ],
)
def test_sound_votes_pass(subject: Make, test: str) -> None:
    assert ballot_fits_wave(subject(module(test), "gfx1151")) == []


def test_target_features_override_the_wave_size(subject: Make) -> None:
    assert (
        ballot_fits_wave(subject(module(OLD, '"target-features"="+dpp,+wavefrontsize64"'), "gfx1151")) == []
    )
    assert ballot_fits_wave(subject(module(), "gfx1151:wavefrontsize64+")) == []
    assert ballot_fits_wave(subject(module(OLD, '"target-features"="+wavefrontsize32"'), "gfx9999"))


def test_without_an_arch_the_target_cpu_decides(subject: Make) -> None:
    assert "-1" in ballot_fits_wave(subject(module(OLD, '"target-cpu"="gfx1201"'), "-"))[0]
    assert ballot_fits_wave(subject(module(OLD, '"target-cpu"="gfx950"'), "-")) == []


def test_an_unknown_arch_fails_closed(subject: Make) -> None:
    (message,) = ballot_fits_wave(subject(module(), "gfx9999"))
    assert "cannot tell the wave size of gfx9999" in message


def test_ir_printed_by_llvmlite(subject: Make) -> None:
    built, i1, i64 = ir.Module(), ir.IntType(1), ir.IntType(64)
    ballot = ir.Function(built, ir.FunctionType(i64, [i1]), "llvm.amdgcn.ballot.i64")
    function = ir.Function(built, ir.FunctionType(i1, [i1]), "wave all")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(builder.icmp_unsigned("==", builder.call(ballot, function.args), i64(-1)))
    assert ballot_fits_wave(subject(str(built), "gfx1250"))[0].startswith('@"wave all" compares')
