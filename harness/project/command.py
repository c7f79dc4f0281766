"""An emitter in any language: a program whose standard output is the artifact."""

import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from harness.emitter import Case, Refused
from harness.errors import GoldenError, nearest
from harness.subprocesses import ending

_PLACEHOLDER = re.compile(r"\{\{([A-Za-z_][-\w]*)\}\}|(\$)?\{([A-Za-z_][-\w]*)\}")
_BUILT_IN = ("arch", "flavor", "tmp", "python")


@dataclass(frozen=True)
class Command:
    """`run` is an argv, in which `{arch}`, `{flavor}`, `{tmp}`, `{python}` and parameters are filled in."""

    run: Sequence[str]
    refusal_exit: int | None = None
    version: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, argv in (("run", self.run), ("version", self.version or ["-"])):
            if not (isinstance(argv, list | tuple) and argv and all(isinstance(a, str) for a in argv)):
                raise GoldenError(
                    f'`{name}` is {argv!r}. It takes a list of strings, as in ["clang", "-S"]; no shell runs.'
                )
        if self.refusal_exit is not None and self.refusal_exit not in range(1, 256):
            raise GoldenError(f"`refusal_exit` is {self.refusal_exit!r}. It takes a status from 1 to 255.")

    def check_placeholders(self, params: Collection[str]) -> None:
        if taken := [name for name in _BUILT_IN if name in params]:
            raise GoldenError(f"the parameter {taken[0]!r} hides the placeholder of that name. Rename it.")
        for argument in (*self.run, *self.version):
            for _, dollar, name in _PLACEHOLDER.findall(argument):
                if name and not dollar and name not in params and name not in _BUILT_IN:
                    raise GoldenError(
                        f"{{{name}}} in {argument!r} is no parameter. {nearest(name, [*params, *_BUILT_IN])} "
                        f"For the text itself write {{{{{name}}}}}."
                    )

    def output(self, case: Case, limit: int, logged: Callable[[], str]) -> bytes:
        """Its standard output. Standard error goes to the log that `logged` reads."""
        argv = filled(self.run, case)
        try:
            with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
                assert process.stdout
                output: bytes = process.stdout.read(limit + 1)
                if len(output) > limit:
                    process.kill()
                    raise GoldenError(too_large(limit))
        except OSError as error:
            raise GoldenError(f"cannot run {argv[0]!r}: {error.strerror}. Install it or fix PATH.") from None
        if process.returncode == self.refusal_exit:
            if not (complaint := logged().strip()):
                raise GoldenError(
                    f"`{shlex.join(argv)}` refused with no reason. Print one on standard error."
                )
            raise Refused(complaint.splitlines()[-1])
        if process.returncode:
            raise GoldenError(f"`{shlex.join(argv)}` {ending(process.returncode)}")
        return output


def too_large(limit: int) -> str:
    return f"the output is over the limit of {limit >> 20} MB. Raise `max_output_mb`."


def placeholders(argv: Sequence[str]) -> set[str]:
    return {name for argument in argv for _, _, name in _PLACEHOLDER.findall(argument) if name}


def filled(argv: Sequence[str], case: Case) -> list[str]:
    values = {**case.params, "arch": case.arch, "flavor": case.flavor, "python": sys.executable}

    def value(match: re.Match[str]) -> str:
        literal, dollar, name = match.groups("")
        if literal:
            return f"{{{literal}}}"
        if name == "tmp":
            return f"{dollar}{case.tmp}"
        return f"{dollar}{values[name]}" if name in values else match[0]

    return [_PLACEHOLDER.sub(value, argument) for argument in argv]
