"""Which tools produced an output, for a blessing's provenance."""

import hashlib
import platform
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from harness.emitter import Case, Emitter
from harness.errors import GoldenError
from harness.project.command import Command, filled


def tool_versions(emitter: Emitter | Command, case: Case) -> dict[str, str]:
    if isinstance(emitter, Command):
        program = filled(emitter.run, case)[0]
        return {Path(program).name: _program_version(program, tuple(filled(emitter.version, case)))}
    return _python_versions(len(sys.modules))


@cache
def _python_versions(_modules_loaded: int) -> dict[str, str]:
    """Asked after emitting, since compilers import their back ends late."""
    versions = {"python": platform.python_version()}
    for name, module in list(sys.modules.items()):
        if "." not in name and name not in sys.stdlib_module_names and not name.startswith("_"):
            version = getattr(module, "__dict__", {}).get("__version__")
            versions |= {name: str(version)} if isinstance(version, str) else {}
    return versions


@cache
def _program_version(program: str, ask: tuple[str, ...]) -> str:
    if ask:
        try:
            answer = subprocess.run(ask, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            raise GoldenError(f"`{shlex.join(ask)}` fails. Mend `version`, or leave it out.") from None
        return answer.decode(errors="replace").strip().partition("\n")[0][:200]
    with Path(shutil.which(program) or program).open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
