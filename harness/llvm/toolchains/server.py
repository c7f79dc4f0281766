"""The script in which LLVM runs: `server.py llvmlite`, `server.py llc OPT LLC` or `server.py clang CLANG`.

It greets with one line of JSON, then answers each line of JSON with another. It imports nothing from
`harness`, since any interpreter with an llvmlite may run it. LLVM's diagnostics go to standard error,
and when LLVM aborts so does this process: the caller reads the one and survives the other.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from typing import Any

Payload = dict[str, Any]


class Llvmlite:
    def __init__(self) -> None:
        import llvmlite  # type: ignore[import-untyped, unused-ignore]
        from llvmlite import binding

        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        binding.initialize_native_asmparser()
        self._llvm = binding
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
            machine = llvm.Target.from_triple(request["triple"]).create_target_machine(
                request["cpu"], ",".join(request["features"]), opt=3, reloc="pic", codemodel="default"
            )
            owned.enter_context(machine)
            layout = str(machine.target_data)
            # The parser takes default alignments from the layout, so it must come first, as in opt.
            if (at := request["layout_at"]) is not None:
                text = f'{text[:at]} target datalayout = "{layout}"{text[at:]}'
        # In a shared context, an earlier module would rename this one's types.
        context = owned.enter_context(llvm.create_context())
        module = owned.enter_context(llvm.parse_assembly(text, context))
        if request["task"] == "print":
            return str(module)
        if request["task"] != "compile unverified":
            module.verify()
        if request["task"] == "verify":
            return ""
        tuning = owned.enter_context(llvm.create_pipeline_tuning_options(speed_level=3))
        tuning.slp_vectorization = True  # As in `opt -O3`.
        builder = owned.enter_context(llvm.create_pass_builder(machine, tuning))
        owned.enter_context(builder.getModulePassManager()).run(module, builder)
        module.data_layout = layout  # As in llc.
        machine.set_asm_verbosity(True)  # Occupancy and code size are only in comments.
        return str(machine.emit_assembly(module))


class Programs:
    def __init__(self, driver: str, programs: list[str]) -> None:
        self._driver, self._programs = driver, programs
        self.greeting: Payload = {}

    def answer(self, request: Payload) -> Payload:
        data = request["text"].encode()
        if self._driver == "clang" and request["task"] == "compile unverified":
            # clang verifies whatever it loads, by the module's own triple. It still gets `-triple`.
            data = data.replace(f'target triple = "{request["triple"]}"'.encode(), b'target triple = ""')
        for argv in self._clang(request) if self._driver == "clang" else self._opt_and_llc(request):
            done = subprocess.run(argv, input=data, stdout=subprocess.PIPE, check=False)
            if done.returncode:
                return {"status": done.returncode, "text": ""}
            data = done.stdout
        return {"status": 0, "text": data.decode(errors="surrogateescape")}

    def _opt_and_llc(self, request: Payload) -> list[list[str]]:
        opt, llc = self._programs
        target = [f"-mcpu={request['cpu']}"] if request["cpu"] else []
        target += [f"-mattr={feature}" for feature in request["features"]]
        if request["task"] == "verify":
            return [[opt, *target, "-passes=verify", "-disable-output"]]
        target += [] if request["task"] == "compile" else ["-disable-verify"]
        if request["task"] == "print":
            return [[opt, *target, "-S"]]
        return [[opt, *target, "-O3"], [llc, *target, "-O3", "-relocation-model=pic"]]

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
        return [[*argv, "-S", "-O3", "-vectorize-loops", "-vectorize-slp", "-mrelocation-model", "pic"]]


def end_with(parent: int) -> None:
    """Runs in a thread, since a hung LLVM would never return to see that standard input has closed."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    # A fork of the parent may hold the pipe open after the parent has gone.
    while not hang_up.poll(250) and os.getppid() == parent:
        pass
    os.killpg(0, signal.SIGKILL)


def main(driver: str, *programs: str) -> None:
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # The group that `end_with` kills must not be someone else's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    llvm = Llvmlite() if driver == "llvmlite" else Programs(driver, list(programs))
    print(json.dumps(llvm.greeting), file=answers, flush=True)
    for line in sys.stdin.buffer:
        print(json.dumps(llvm.answer(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
