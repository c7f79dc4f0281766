"""Plain instructions and control flow give what LLVM's own code for this machine gives."""

import ctypes
import random

import numpy as np
import pytest
from llvmlite import binding

from harness.lanes.launch import Launch
from harness.lanes.running import run

LANES, SLOT = 128, 16  # A slot holds one operand or result of any type.
FLOATS = {"half": "f2", "float": "f4", "double": "f8"}
KERNEL = """
define amdgpu_kernel void @kernel(ptr %in, ptr %out) {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr [{given} x i8], ptr %in, i32 %lane
  %to = getelementptr [{taken} x i8], ptr %out, i32 %lane
  call void @one(ptr %from, ptr %to)
  ret void
}}
"""


def host():
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # The host's own features, so that f16 needs no run-time library.
    return binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=1
    )


def both(text, inputs, slots):
    """The results of `@one` for each row of inputs: from the JIT, and from the emulator."""
    native, module = np.zeros((LANES, slots, SLOT), "u1"), binding.parse_assembly(text)
    module.verify()
    with binding.create_mcjit_compiler(module, host()) as engine:
        engine.finalize_object()
        one = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(engine.get_function_address("one"))
        for lane in range(LANES):
            one(inputs[lane].ctypes.data, native[lane].ctypes.data)
    kernel = KERNEL.format(given=inputs[0].nbytes, taken=slots * SLOT)
    ran = run(text + kernel, "gfx942", Launch(1, LANES, [inputs, np.zeros_like(native)]))
    assert not ran.hazards
    return native, ran.arguments[1]


def check(type_, inputs, setup, cases):
    """Each case is the type of a result, and the instruction that gives it from %a, %b and %c."""
    lines = [
        f"%p{at} = getelementptr i8, ptr %in, i32 {at * SLOT}\n%{name} = load {type_}, ptr %p{at}, align 1"
        for at, name in enumerate("abc")
    ] + setup
    for at, (result, code) in enumerate(cases):
        lines.append(f"%r{at} = {code}\n%o{at} = getelementptr i8, ptr %out, i32 {at * SLOT}")
        if result[0] == "i" and result != "i128":  # The bits past an odd width are not defined in memory.
            lines.append(f"%w{at} = zext {result} %r{at} to i128\nstore i128 %w{at}, ptr %o{at}, align 1")
        else:
            lines.append(f"store {result} %r{at}, ptr %o{at}, align 1")
    text = "define void @one(ptr %in, ptr %out) {\n" + "\n".join(lines) + "\nret void\n}\n"
    native, emulated = both(text, inputs, len(cases))
    for at, (result, code) in enumerate(cases):
        wanted, got = (side[:, at].copy() for side in (native, emulated))
        agree = (wanted == got).all(axis=1)
        if result in FLOATS:
            agree |= np.isnan(wanted.view(FLOATS[result])[:, 0]) & np.isnan(got.view(FLOATS[result])[:, 0])
        assert agree.all(), f"{code} for {inputs[agree.argmin()].tobytes().hex(' ', -SLOT)}"


@pytest.mark.parametrize("bits", [1, 7, 8, 16, 24, 32, 33, 64, 128])
def test_integers(bits):
    rng, t, sign = random.Random(bits), f"i{bits}", 1 << bits - 1
    edges = [0, 1, 2, -1, -2, sign, sign - 1, sign + 1]
    numbers = [
        rng.choice([rng.choice(edges), rng.getrandbits(bits), rng.randrange(-40, 40)]) % (2 * sign)
        for _ in range(3 * LANES)
    ]
    inputs = np.frombuffer(b"".join(n.to_bytes(SLOT, "little") for n in numbers), "u1").reshape(LANES, -1)
    setup = [
        f"%shift = and {t} %b, {(1 << bits.bit_length() - 1) - 1}",
        f"%next = add {t} %b, 1\n%bad = icmp ule {t} %next, 1\n%safe = select i1 %bad, {t} 1, {t} %b",
    ]
    cases = [(t, f"{op} {t} %a, %b") for op in "add sub mul and or xor".split()]
    cases += [(t, f"{op} {t} %a, %shift") for op in ("shl", "lshr", "ashr")]
    cases += [("i1", f"icmp {p} {t} %a, %b") for p in "eq ne ult ule ugt uge slt sle sgt sge".split()]
    cases += [(f"i{to}", f"trunc {t} %a to i{to}") for to in (1, 5, 16, 64) if to < bits]
    cases += [
        (f"i{to}", f"{op} {t} %a to i{to}") for op in ("zext", "sext") for to in (9, 64, 128) if to > bits
    ]
    calls = dict.fromkeys(
        "smax smin umax umin uadd.sat usub.sat sadd.sat ssub.sat".split(), f"{t} %a, {t} %b"
    )
    calls |= dict.fromkeys(("abs", "ctlz", "cttz"), f"{t} %a, i1 false")
    calls |= dict.fromkeys(("ctpop", "bitreverse", *["bswap"] * (bits % 16 == 0)), f"{t} %a")
    calls |= dict.fromkeys(("fshl", "fshr"), f"{t} %a, {t} %b, {t} %c")
    cases += [(t, f"call {t} @llvm.{name}.{t}({operands})") for name, operands in calls.items()]
    if 1 < bits <= 64:  # The JIT would need a run-time library for wider ones.
        cases += [(t, f"{op} {t} %a, %safe") for op in ("udiv", "sdiv", "urem", "srem")]
        cases += [(to, f"{op} {t} %a to {to}") for op in ("sitofp", "uitofp") for to in ("float", "double")]
        for name in "sadd uadd ssub usub smul umul".split():
            setup.append(f"%{name} = call {{{t}, i1}} @llvm.{name}.with.overflow.{t}({t} %a, {t} %b)")
            cases += [(to, f"extractvalue {{{t}, i1}} %{name}, {at}") for at, to in enumerate((t, "i1"))]
    check(t, inputs, setup, cases)


@pytest.mark.parametrize("t", FLOATS)
def test_floats(t):
    rng, suffix = np.random.default_rng(len(t)), f"f{8 * int(FLOATS[t][1])}"
    edges = [
        0.0,
        -0.0,
        1,
        -1,
        0.5,
        2.5,
        -1.5,
        np.inf,
        -np.inf,
        np.nan,
        np.finfo(FLOATS[t]).smallest_subnormal,
    ]
    ordinary = rng.normal(size=(LANES, 3)) * 10.0 ** rng.integers(-2, 4, (LANES, 3))
    inputs = np.zeros((LANES, 3, SLOT // int(FLOATS[t][1])), FLOATS[t])
    inputs[..., 0] = np.where(rng.random((LANES, 3)) < 0.3, rng.choice(edges, (LANES, 3)), ordinary)
    cases = [(t, f"{op} {t} %a, %b") for op in ("fadd", "fsub", "fmul", "fdiv", "frem")] + [
        (t, f"fneg {t} %a")
    ]
    predicates = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()
    cases += [("i1", f"fcmp {p} {t} %a, %b") for p in predicates]
    calls = dict.fromkeys("sqrt fabs floor ceil trunc rint round".split(), f"{t} %a")
    calls |= dict.fromkeys("copysign maximum minimum maximumnum minimumnum".split(), f"{t} %a, {t} %b")
    calls |= {"fma": f"{t} %a, {t} %b, {t} %c"} if t != "half" else {}
    cases += [(t, f"call {t} @llvm.{name}.{suffix}({operands})") for name, operands in calls.items()]
    cases += [("i1", f"call i1 @llvm.is.fpclass.{suffix}({t} %a, i32 {1 << bit})") for bit in range(10)]
    cases += [
        (to, f"call {to} @llvm.{op}.sat.{to}.{suffix}({t} %a)")
        for op in ("fptosi", "fptoui")
        for to in ("i8", "i32", "i64")
    ]
    casts = {"half": ["fpext float"], "float": ["fptrunc half", "fpext double"], "double": ["fptrunc float"]}
    cases += [(to, f"{op} {t} %a to {to}") for op, to in map(str.split, casts[t])]
    check(t, inputs, [], cases)


def test_vectors_and_structs():
    t, record = "<4 x i32>", "{i8, [2 x i16], i64}"
    inputs = np.random.default_rng(0).integers(0, 256, (LANES, 3 * SLOT), "u1")
    setup = [
        f"%x = extractelement {t} %c, i32 1\n%i = and i32 %x, 3\n%less = icmp slt {t} %a, %b",
        f"%bytes = bitcast {t} %a to <16 x i8>\n%whole = load {record}, ptr %in, align 1",
        f"%three = shufflevector {t} %a, {t} %b, <3 x i32> <i32 6, i32 0, i32 3>",
        f"%short = trunc i32 %x to i16\n%edited = insertvalue {record} %whole, i16 %short, 1, 0",
    ]
    cases = [
        (t, f"select <4 x i1> %less, {t} %b, {t} %c"),
        (t, f"mul {t} %a, splat (i32 77)"),
        (t, f"insertelement {t} %a, i32 %x, i32 %i"),
        ("i32", f"extractelement {t} %a, i32 %i"),
        ("i4", "bitcast <4 x i1> %less to i4"),
        ("i128", f"bitcast {t} %a to i128"),
        ("<2 x i64>", "bitcast <16 x i8> %bytes to <2 x i64>"),
        ("<4 x i24>", "bitcast <3 x i32> %three to <4 x i24>"),
        ("<32 x i4>", f"bitcast {t} %b to <32 x i4>"),
        ("[2 x i16]", f"extractvalue {record} %edited, 1"),
        ("i64", f"extractvalue {record} %edited, 2"),
        *(
            ("i32", f"call i32 @llvm.vector.reduce.{op}.v4i32({t} %a)")
            for op in ("add", "xor", "smax", "umin")
        ),
    ]
    check(t, inputs, setup, cases)


def random_program(rng, blocks=7):
    """Blocks that change four variables and jump anywhere, until their fuel is spent."""
    lines = ["define void @one(ptr %in, ptr %out) {"]
    lines += [f"%v{v} = alloca i32\n%g{v} = getelementptr i32, ptr %in, i32 {v}" for v in range(4)]
    lines += [f"%i{v} = load i32, ptr %g{v}\nstore i32 %i{v}, ptr %v{v}" for v in range(4)]
    lines.append("%fuel = alloca i32\nstore i32 12, ptr %fuel\nbr label %b0")
    for b in range(blocks):
        x, y, z = (rng.randrange(4) for _ in range(3))
        ahead = [f"%b{rng.randint(b + 1, min(b + 3, blocks))}" for _ in range(3)]
        lines.append(f"""b{b}:
            %x{b} = load i32, ptr %v{x}
            %y{b} = load i32, ptr %v{y}
            %m{b} = mul i32 %x{b}, {rng.randrange(3, 999, 2)}
            %r{b} = {rng.choice(["add", "xor", "sub"])} i32 %m{b}, %y{b}
            store i32 %r{b}, ptr %v{z}
            %f{b} = load i32, ptr %fuel
            %less{b} = sub i32 %f{b}, 1
            store i32 %less{b}, ptr %fuel
            %spent{b} = icmp slt i32 %f{b}, 0
            %low{b} = lshr i32 %r{b}, 30
            %way{b} = select i1 %spent{b}, i32 9, i32 %low{b}
            switch i32 %way{b}, label {ahead[0]} [
                i32 0, label %b{rng.randint(0, b)} i32 1, label {ahead[1]}]""")
    lines.append(f"b{blocks}:")
    for v in range(4):
        lines.append(f"%e{v} = load i32, ptr %v{v}\n%o{v} = getelementptr i32, ptr %out, i32 {v}")
        lines.append(f"store i32 %e{v}, ptr %o{v}")
    return "\n".join([*lines, "ret void\n}\n"])


@pytest.mark.parametrize("seed", range(12))
def test_lanes_that_go_their_own_ways(seed):
    text = random_program(random.Random(seed))
    if seed % 4:  # Optimizing turns the variables into registers and phis.
        module = binding.parse_assembly(text)
        builder = binding.create_pass_builder(host(), binding.create_pipeline_tuning_options(1))
        builder.getModulePassManager().run(module, builder)
        text = str(module)
        assert "phi" in text
    native, emulated = both(text, np.random.default_rng(seed).integers(0, 256, (LANES, SLOT), "u1"), 1)
    assert (native == emulated).all()
