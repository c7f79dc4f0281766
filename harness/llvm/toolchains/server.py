"""The script in which LLVM runs: `server.py llvmlite`, `llc LIBRARY OPT LLC` or `clang LIBRARY CLANG`.

It greets with one line of JSON, then answers each line of JSON with another. It imports nothing from
`harness`, since any interpreter with an llvmlite may run it. LLVM's diagnostics go to standard error,
and when LLVM aborts so does this process: the caller reads the one and survives the other.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

Payload = dict[str, Any]

_FP_OPTION = re.compile(r'"[-\w]*fp-math[-\w]*" ?= ?"[^"]*"')
_MOST_MACHINES = 64


def with_layout(request: Payload, layout: str) -> str:
    """The parser takes default alignments from the layout, so it must come first, as in opt."""
    text, at = str(request["text"]), request["layout_at"]
    return text if at is None else f'{text[:at]} target datalayout = "{layout}"{text[at:]}'


def machine_key(request: Payload) -> str:
    """Requests with one key can share a target machine, which takes a third of a small compile to set up.

    A machine remembers the floating-point options of the last function, so those are part of the key.
    """
    options = sorted(set(_FP_OPTION.findall(request["text"])))
    return repr([request["triple"], request["cpu"], request["features"], request["level"], options])


class Llvmlite:
    def __init__(self) -> None:
        import llvmlite  # type: ignore[import-untyped, unused-ignore]
        from llvmlite import binding

        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        binding.initialize_native_asmparser()
        self._llvm = binding
        self._machines: dict[str, Any] = {}
        self.greeting = {
            "llvmlite": llvmlite.__version__,
            "version": ".".join(map(str, binding.llvm_version_info)),
            "folder": binding.__path__[0],
        }

    def answer(self, request: Payload) -> Payload:
        try:
            with ExitStack() as owned:
                return {"status": 0, "text": self._run(request, owned)}
        except RuntimeError as error:
            print(str(error).removeprefix("LLVM IR parsing error\n"), file=sys.stderr, flush=True)
            return {"status": 1, "text": ""}

    def _run(self, request: Payload, owned: ExitStack) -> str:
        llvm, text = self._llvm, request["text"]
        if request["triple"]:
            machine = self._machine(request, owned)
            layout = str(machine.target_data)
            text = with_layout(request, layout)
        # In a shared context, an earlier module would rename this one's types.
        context = owned.enter_context(llvm.create_context())
        module = owned.enter_context(llvm.parse_assembly(text, context))
        if request["task"] == "print":
            return str(module)
        if request["task"] != "compile unverified":
            module.verify()
        if request["task"] == "verify":
            return ""
        for path in request["link"]:
            library = llvm.parse_bitcode(Path(path).read_bytes(), context)
            for symbol in (*library.functions, *library.global_variables):
                if not symbol.is_declaration and symbol.linkage.name in ("external", "weak_any", "weak_odr"):
                    symbol.linkage = "linkonce_odr"  # So that only what the module uses is taken.
            module.link_in(library)
        tuning = owned.enter_context(llvm.create_pipeline_tuning_options(speed_level=request["level"]))
        tuning.slp_vectorization = request["level"] > 1  # As in opt.
        builder = owned.enter_context(llvm.create_pass_builder(machine, tuning))
        owned.enter_context(builder.getModulePassManager()).run(module, builder)
        module.data_layout = layout  # As in llc.
        machine.set_asm_verbosity(True)  # Occupancy and code size are only in comments.
        return str(machine.emit_assembly(module))

    def _machine(self, request: Payload, owned: ExitStack) -> Any:
        if request["quick"] and (key := machine_key(request)) in self._machines:
            return self._machines[key]
        machine = self._llvm.Target.from_triple(request["triple"]).create_target_machine(
            request["cpu"], ",".join(request["features"]), request["level"], "pic", "default"
        )
        if request["quick"] and len(self._machines) < _MOST_MACHINES:
            return self._machines.setdefault(key, machine)
        return owned.enter_context(machine)


class SharedLibrary:
    """Verifies and compiles with the libLLVM that a toolchain's programs use, through LLVM's C API.

    Starting opt, llc or clang takes longer than compiling a kernel of a few hundred lines.
    """

    _PIC, _ASSEMBLY, _RETURN_STATUS = 2, 0, 2

    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        self._machines: dict[str, ctypes.c_void_p] = {}
        for target in ("AMDGPU", "NVPTX"):
            for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
                with suppress(AttributeError):
                    self._call(f"Initialize{target}{part}")

    def answer(self, request: Payload) -> str | None:
        """The printed module or its assembly, if asked for. None if that fails: the programs then say why."""
        with suppress(AttributeError), ExitStack() as owned:  # An old library lacks some functions.
            return self._answer(request, owned)
        return None

    def _answer(self, request: Payload, owned: ExitStack) -> str | None:
        call, module, output = self._call, ctypes.c_void_p(), ctypes.c_void_p()
        error, text, machine = ctypes.byref(ctypes.c_char_p()), request["text"], None
        if request["triple"]:
            if not (machine := self._machine(request, owned)):
                return None
            layout = call("CreateTargetDataLayout", machine)
            owned.callback(call, "DisposeTargetData", layout)
            text = with_layout(request, self._string("CopyStringRepOfTargetData", layout))
        context, data = call("ContextCreate"), text.encode()
        owned.callback(call, "ContextDispose", context)  # This frees its modules too.
        source = call("CreateMemoryBufferWithMemoryRangeCopy", data, ctypes.c_size_t(len(data)), b"<stdin>")
        if self._fails("ParseIRInContext", context, source, ctypes.byref(module), error):
            return None
        if request["task"] == "print":
            return self._string("PrintModuleToString", module)
        if self._fails("VerifyModule", module, self._RETURN_STATUS, None):
            return None
        if request["task"] == "verify":
            return ""
        options = call("CreatePassBuilderOptions")
        owned.callback(call, "DisposePassBuilderOptions", options)
        call("PassBuilderOptionsSetSLPVectorization", options, int(request["level"] > 1))
        if call("RunPasses", module, f"default<O{request['level']}>".encode(), machine, options):
            return None
        if self._fails(
            "TargetMachineEmitToMemoryBuffer", machine, module, self._ASSEMBLY, error, ctypes.byref(output)
        ):
            return None
        owned.callback(call, "DisposeMemoryBuffer", output)
        size = call("GetBufferSize", output).value or 0
        return ctypes.string_at(call("GetBufferStart", output), size).decode(errors="surrogateescape")

    def _machine(self, request: Payload, owned: ExitStack) -> ctypes.c_void_p | None:
        if (key := machine_key(request)) in self._machines:
            return self._machines[key]
        triple, target = request["triple"].encode(), ctypes.c_void_p()
        if self._fails("GetTargetFromTriple", triple, ctypes.byref(target), None):
            return None
        cpu, features = request["cpu"].encode(), ",".join(request["features"]).encode()
        machine = self._call(
            "CreateTargetMachine", target, triple, cpu, features, request["level"], self._PIC, 0
        )
        self._call("SetTargetMachineAsmVerbosity", machine, 1)
        if len(self._machines) < _MOST_MACHINES:
            self._machines[key] = machine
        else:
            owned.callback(self._call, "DisposeTargetMachine", machine)
        return machine

    def _call(self, name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self._library, f"LLVM{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def _string(self, name: str, *arguments: object) -> str:
        pointer = self._call(name, *arguments)
        text = ctypes.string_at(pointer).decode(errors="surrogateescape")
        self._call("DisposeMessage", pointer)
        return text

    def _fails(self, name: str, *arguments: object) -> bool:
        return bool(getattr(self._library, f"LLVM{name}")(*arguments))


class LlvmPrograms:
    def __init__(self, driver: str, library: str, *programs: str) -> None:
        self._driver, self._library_path, self._programs = driver, library, programs
        self.greeting: Payload = {}

    def answer(self, request: Payload) -> Payload:
        is_quick = request["quick"] and request["task"] != "compile unverified" and not request["link"]
        if is_quick and self._library and (text := self._library.answer(request)) is not None:
            return {"status": 0, "text": text}
        data = request["text"].encode()
        if self._driver == "clang" and request["task"] in ("compile unverified", "assemble"):
            # clang verifies whatever it loads, by the module's own triple. It still gets `-triple`.
            data = data.replace(f'target triple = "{request["triple"]}"'.encode(), b'target triple = ""')
        for argv in self._clang(request) if self._driver == "clang" else self._opt_and_llc(request):
            done = subprocess.run(argv, input=data, stdout=subprocess.PIPE, check=False)
            if done.returncode:
                return {"status": done.returncode, "text": ""}
            data = done.stdout
        data = b"" if request["task"] == "assemble" else data
        return {"status": 0, "text": data.decode(errors="surrogateescape")}

    @cached_property
    def _library(self) -> SharedLibrary | None:
        with suppress(OSError):  # It does not load.
            return SharedLibrary(self._library_path) if self._library_path else None
        return None

    def _opt_and_llc(self, request: Payload) -> list[list[str]]:
        opt, llc = self._programs
        target = [f"-mcpu={request['cpu']}"] if request["cpu"] else []
        target += [f"-mattr={feature}" for feature in request["features"]]
        if request["task"] == "verify":
            return [[opt, *target, "-passes=verify", "-disable-output"]]
        target += [] if request["task"] == "compile" else ["-disable-verify"]
        if request["task"] == "print":
            return [[opt, *target, "-S"]]
        linker = str(Path(opt).with_name(Path(opt).name.replace("opt", "llvm-link")))
        link = [[linker, "--only-needed", "--internalize", "-", *request["link"]]] if request["link"] else []
        level = f"-O{request['level']}"
        form = "-filetype=obj" if request["task"] == "assemble" else "-filetype=asm"
        return [*link, [opt, *target, level], [llc, *target, level, "-relocation-model=pic", form]]

    def _clang(self, request: Payload) -> list[list[str]]:
        # The driver would skip the verifier, look for device libraries and add flags per target.
        argv = [self._programs[0], "-cc1", "-x", "ir", "-", "-o", "-", "-Wno-override-module"]
        argv += ["-triple", request["triple"]] if request["triple"] else []
        argv += ["-target-cpu", request["cpu"]] if request["cpu"] else []
        for feature in request["features"]:
            argv += ["-target-feature", feature]
        if request["task"] == "verify":
            return [[*argv, "-emit-llvm-only", "-disable-llvm-passes"]]
        argv += [] if request["task"] == "compile" else ["-disable-llvm-verifier"]
        if request["task"] == "print":
            return [[*argv, "-emit-llvm", "-disable-llvm-passes"]]
        for path in request["link"]:
            argv += ["-mlink-builtin-bitcode", path]
        argv += ["-vectorize-loops", "-vectorize-slp"] if request["level"] > 1 else []
        form = "-emit-obj" if request["task"] == "assemble" else "-S"
        return [[*argv, form, f"-O{request['level']}", "-mrelocation-model", "pic"]]


def end_with(parent: int) -> None:
    """Runs in a thread, since a hung LLVM would never return to see that standard input has closed."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    # A fork of the parent may hold the pipe open after the parent has gone.
    while not hang_up.poll(250) and os.getppid() == parent:
        pass
    os.killpg(0, signal.SIGKILL)


def main(driver: str, *paths: str) -> None:
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # The group that `end_with` kills must not be someone else's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    llvm = Llvmlite() if driver == "llvmlite" else LlvmPrograms(driver, *paths)
    print(json.dumps(llvm.greeting), file=answers, flush=True)
    for line in sys.stdin.buffer:
        print(json.dumps(llvm.answer(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
