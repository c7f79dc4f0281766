"""Runs a kernel's own IR on the CPU: llvmlite's JIT, a thread per lane, and Python for `llvm.amdgcn.*`."""

import ctypes
import re
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from llvmlite import binding, ir

SLOT = 64  # Bytes for each operand of an intrinsic, and for its result.
I8, I32, I64, POINTER = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.PointerType()
CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int32, ctypes.c_void_p)
C_TYPES = {"i32": ctypes.c_uint32, "float": ctypes.c_float}


class Memory:
    """An array, in one of `struct`'s formats."""

    def __init__(self, code, values):
        self._format = f"<{len(values)}{code}"
        self.data = ctypes.create_string_buffer(struct.pack(self._format, *values))

    @property
    def values(self):
        return list(struct.unpack_from(self._format, self.data))


class Wave:
    def __init__(self, size):
        self._posted, self._seen = [None] * size, None
        self.barrier = threading.Barrier(size, action=self._publish, timeout=60)

    def _publish(self):
        self._seen = list(self._posted)

    def exchange(self, lane, value):
        """What every lane gave. A lane that has returned gives None."""
        self._posted[lane] = value
        self.barrier.wait()
        return self._seen


@dataclass
class Lane:
    block: int
    thread: int
    index: int
    wave: Wave
    barrier: threading.Barrier
    sizes: dict = field(default_factory=dict)  # Of each buffer, by its address.

    def answer(self, name, signature, operands):
        def read(position, code):
            return struct.unpack_from(code, operands[position])[0]

        match name.split("."):
            case ["workitem", "id", "x"]:
                return struct.pack("I", self.thread)
            case ["workgroup", "id", "x"]:
                return struct.pack("I", self.block)
            case ["s", "barrier"]:
                self.barrier.wait()
                return b""
            case ["exp2", "f32"]:
                return struct.pack("f", 2 ** read(0, "f"))
            case ["ballot", "i64"]:
                votes = self.wave.exchange(self.index, read(0, "B") & 1)
                return struct.pack("Q", sum(1 << lane for lane, vote in enumerate(votes) if vote))
            case ["ds", "bpermute"]:
                return self.wave.exchange(self.index, operands[1][:4])[read(0, "I") // 4]
            case ["make", "buffer", "rsrc", *_]:
                self.sizes[read(0, "Q")] = read(2, "I")
                return operands[0][:8]
            case ["raw", "ptr", "buffer", "load", type_]:
                count, bits = re.fullmatch(r"(?:v(\d+))?[if](\d+)", type_).groups()
                base, offset, size = read(0, "Q"), read(1, "I"), int(count or 1) * int(bits) // 8
                is_inside = offset + size <= self.sizes[base]
                return ctypes.string_at(base + offset, size) if is_inside else bytes(size)
            case ["mfma" | "wmma", *_]:
                return self._multiply_add(name, signature, operands)
        raise NotImplementedError(name)

    def _multiply_add(self, name, signature, operands):
        vectors = [
            struct.unpack_from(f"{type_.count}{'f' if str(type_.element) == 'float' else 'e'}", data)
            for type_, data in zip(signature.args, operands, strict=True)
            if isinstance(type_, ir.VectorType)
        ]
        lanes = self.wave.exchange(self.index, vectors)
        size, depth = map(int, re.search(r"x(\d+)x(\d+)", name).groups())
        group, column = divmod(self.index, size)

        def along_depth(operand, line):
            return [x for lane in lanes[line::size] for x in lane[operand]][:depth]

        def row(i):
            if name.startswith("mfma"):
                return 8 * (i // 4) + 4 * group + i % 4
            is_rdna3 = depth == len(vectors[0])
            return 2 * i + group if is_rdna3 else 8 * group + i

        sums = [
            c + sum(a * b for a, b in zip(along_depth(0, row(i)), along_depth(1, column), strict=True))
            for i, c in enumerate(vectors[2])
        ]
        return struct.pack(f"{len(sums)}f", *sums)


def launch(module, wave_size, blocks, arguments):
    """`arguments` are by name: a Memory for a pointer, and a number for the rest."""
    kernel = next(f for f in module.functions if f.calling_convention == "amdgpu_kernel")
    threads = int(re.search(r'work-group-size"="(\d+)', str(kernel))[1])
    intrinsics = [f for f in module.functions if f.name.startswith("llvm.amdgcn.")]
    current, errors = threading.local(), []

    @CALLBACK
    def callback(number, slots):
        function = intrinsics[number]
        try:
            operands = [ctypes.string_at(slots + SLOT * i, SLOT) for i in range(len(function.args))]
            result = current.lane.answer(function.name.removeprefix("llvm.amdgcn."), function.ftype, operands)
            ctypes.memmove(slots, result, len(result))
        except Exception as error:  # ctypes would only print it.
            errors.append(error)

    for number, function in enumerate(intrinsics):
        _forward(function, number, callback)
    signature = ctypes.CFUNCTYPE(None, *(C_TYPES.get(str(a.type), ctypes.c_void_p) for a in kernel.args))
    values = [getattr(arguments[a.name], "data", arguments[a.name]) for a in kernel.args]

    def run(lane):
        current.lane = lane
        entry(*values)
        while any(value is not None for value in lane.wave.exchange(lane.index, None)):
            pass  # The rest of the wave goes on, with this lane inactive.

    with _compiled(module) as engine, ThreadPoolExecutor(threads) as pool:
        entry = signature(engine.get_function_address(kernel.name))
        for block in range(blocks):
            waves = [Wave(wave_size) for _ in range(threads // wave_size)]
            barrier = threading.Barrier(threads, timeout=60)
            lanes = [Lane(block, t, t % wave_size, waves[t // wave_size], barrier) for t in range(threads)]
            list(pool.map(run, lanes))
    assert not errors, errors[0]


def _forward(function, number, callback):
    """Gives an intrinsic a body, which hands its operands to `callback` and returns what that leaves."""
    b = ir.IRBuilder(function.append_basic_block())
    slots = b.alloca(I8, SLOT * 8)
    slots.type = POINTER
    for position, operand in enumerate(function.args):
        b.store(operand, b.gep(slots, [I32(SLOT * position)], source_etype=I8), align=1)
    address = I64(ctypes.cast(callback, ctypes.c_void_p).value)
    target = b.inttoptr(address, ir.FunctionType(ir.VoidType(), [I32, POINTER]).as_pointer())
    b.call(target, [I32(number), slots])
    if isinstance(returns := function.ftype.return_type, ir.VoidType):
        b.ret_void()
    else:
        b.ret(b.load(slots, typ=returns, align=1))


@contextmanager
def _compiled(module):
    text = re.sub(r'(?m)^target .*| addrspace\(\d+\)|amdgpu_kernel |"target-\w+"="[^"]*"', "", str(module))
    text = text.replace("llvm.amdgcn.", "host.").replace("addrspacecast", "bitcast")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # The host's own features, so that f16 needs no run-time library.
    machine = binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=1
    )
    parsed = binding.parse_assembly(text)
    parsed.verify()
    with binding.create_mcjit_compiler(parsed, machine) as engine:
        engine.finalize_object()
        yield engine
