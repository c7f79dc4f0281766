"""Writing the old and the new text of every case to two folders, for other tools to compare."""

from collections.abc import Mapping
from pathlib import Path

from harness import ids, kinds
from harness.emit.plan import Plan
from harness.errors import GoldenError
from harness.outcomes import Outcome, sha256

SIDES = ("old", "new")
_LONGEST_NAME = 200  # File systems allow 255 bytes.


def require_room(folder: Path) -> None:
    """Files from an earlier run would look like cases, and they may be the user's own."""
    for side in (folder / name for name in SIDES):
        if side.exists() and any(side.iterdir()):
            raise GoldenError(f"{side} is not empty. Delete it, or name another folder.")


def write_texts(folder: Path, plan: Plan, outcomes: Mapping[str, Outcome]) -> None:
    """A case that was refused or failed has no file."""
    folder.mkdir(parents=True, exist_ok=True)
    for case, outcome in outcomes.items():
        if outcome.artifact:
            file = folder / _file_name(case, plan)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(outcome.artifact.path.read_bytes())


def _file_name(case: str, plan: Plan) -> Path:
    """`gemm/gfx942/llvm22/n=1#ir` gives gemm/gfx942/llvm22/n=1#ir.ll."""
    family, _, flavor, label = case.split("/", 3)
    kind = kinds.BUILT_IN.get(plan.output(case).kind)
    if len(label) > _LONGEST_NAME:
        label = f"{label[: _LONGEST_NAME - 16]}{sha256(label.encode())[:16]}"
    suffix = kind.suffixes[0] if kind and kind.suffixes else ".txt"
    # `file=k.ll` needs no second suffix, unless a case `file=k` would get the same name.
    name = label if label.endswith(suffix) and case.removesuffix(suffix) not in plan.tasks else label + suffix
    parts = (family, ids.escaped(plan.axes(case)[0]), flavor, name)
    return Path(*(part.replace(".", "%2E") if part in (".", "..") else part for part in parts))
