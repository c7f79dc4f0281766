"""Votes across a wave. Each is a ballot: bit i is set if lane i is active and its predicate is true."""

from llvmlite import ir

from .builder import Kernel
from .types import I32, I64


def ballot(k: Kernel, predicate: ir.Value) -> ir.Value:
    # i64 suits both wave sizes. `ballot.i32` aborts LLVM on wave64.
    return k.intrinsic("amdgcn.ballot.i64", I64, predicate, name="ballot")


def wave_all(k: Kernel, predicate: ir.Value) -> ir.Value:
    """Every lane is active and agrees."""
    every_lane = I64(-1 if k.arch.wave == 64 else 0xFFFFFFFF)
    return k.icmp_unsigned("==", ballot(k, predicate), every_lane, "all")


def wave_all_active(k: Kernel, predicate: ir.Value) -> ir.Value:
    """No active lane disagrees. This is the one to use under divergence."""
    return k.icmp_unsigned("==", ballot(k, k.not_(predicate)), I64(0), "all")


def wave_any(k: Kernel, predicate: ir.Value) -> ir.Value:
    return k.icmp_unsigned("!=", ballot(k, predicate), I64(0), "any")


def wave_count(k: Kernel, predicate: ir.Value) -> ir.Value:
    return k.trunc(k.ctpop(ballot(k, predicate)), I32, "count")
