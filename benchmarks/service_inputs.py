"""The runs that the service benchmark uploads."""

import json
import random
from collections.abc import Iterator
from compression import zstd
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import batched

from harness.causes.evidence.model import Evidence, MachineCode
from harness.gate.review.api_models import FORMAT, Origin, RunUpload, TrunkCommit, TrunkLine
from harness.gate.review.emitted import texts_of
from harness.kinds import BUILT_IN
from harness.llvm.machine import CodeChange
from harness.outcomes import Digests, render_content, sha256
from harness.pins import blessing, file
from harness.pins.changes import Change
from harness.pins.file import FamilyPins, Pin

ARCHS = ("gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201")
BLESSING = "0" * 12
_COMPILED = 3  # The gate, too, compiles only a sample.


@dataclass(frozen=True)
class Shape:
    families: int
    cases: int  # Of each family.
    lines: int  # Of each module.
    runs: int
    drifting: int  # The families that the last run changes.
    kind: str = "llvm"  # In JSON, each change has a cause of its own beside the one that all share.

    def scaled(self, scale: float) -> Shape:
        cases, lines, runs = (max(min(n, 3), round(n * scale)) for n in (self.cases, self.lines, self.runs))
        return replace(self, cases=cases, lines=lines, runs=runs)


SHAPES = {
    "small": Shape(families=1, cases=3, lines=10, runs=2, drifting=1),
    "large-modules": Shape(families=1, cases=20, lines=17_500, runs=2, drifting=1),
    "many-runs": Shape(families=100, cases=1000, lines=300, runs=1000, drifting=1),
    "many-changes": Shape(families=100, cases=1000, lines=2, runs=2, drifting=100),
    "many-causes": Shape(families=5, cases=1000, lines=2, runs=2, drifting=5, kind="json"),
    "many-families": Shape(families=2000, cases=3, lines=2, runs=20, drifting=2000),
}


@dataclass
class Suite:
    """A project's pins, and the runs that are made against them."""

    shape: Shape
    unsent: dict[str, bytes] = field(default_factory=dict)  # Compressed, by digest.

    def __post_init__(self) -> None:
        self._kind = kind = BUILT_IN[self.shape.kind]
        self._rules = {
            "compare": "canonical",
            "kind": kind.name,
            "canonicalizer": f"{kind.name} {kind.version}",
        }
        self.changing = [case for family in range(self.shape.drifting) for case in self._cases(family)]
        self.pinned = {case: self._emit(case, "add nsw") for case in self.changing}
        chance = random.Random(1)
        self.pin_files = {}
        for family in range(self.shape.families):
            pins = {
                case: Pin(
                    self.pinned.get(case) or Digests(*(chance.randbytes(32).hex() for _ in "rc")), BLESSING
                )
                for case in self._cases(family)
            }
            name = f"family{family}"
            self.pin_files[name] = file.render(name, FamilyPins(self._rules, BLESSING, pins))
        self.record = blessing.render(
            blessing.Blessing(
                BLESSING, "First pins", "Author", datetime.now(UTC), None, False, None, "ci", {}, {}, {}
            )
        )
        self._pins = {name: self._keep(text) for name, text in self.pin_files.items()}
        self._records = [self._keep(self.record)]

    def earlier_runs(self) -> Iterator[RunUpload]:
        """Every tenth is a pull request that drifts in a tenth of a family. The others pass on the trunk."""
        base = None
        for number in range(1, self.shape.runs):
            drifting = [] if number % 10 else self.changing[: self.shape.cases // 10 + 1]
            edit = ("sub", "xor", "or")[number % 3]
            run = self._numbered(number, base, {case: self._emit(case, edit) for case in drifting})
            if not drifting:
                run.trunk_line, base = self._line(number, base), run.origin.head
            yield run

    def _line(self, number: int, since: str | None) -> TrunkLine:
        """The first commit writes every pin. Each later one gives a tenth of a family another blessing."""
        if since:
            cases = self.changing[: self.shape.cases // 10 + 1]
            texts = ["\n".join(f"{case} {render_content(self.pinned[case])} {number:012x}" for case in cases)]
        else:
            files = self.pin_files.items()
            lines = [line for name, text in files for line in text.split("\n") if line.startswith(f"{name}/")]
            texts = ["\n".join(part) for part in batched(lines, 20_000, strict=False)]  # As the gate does.
        moves = [self._keep(text) for text in texts]
        commit = TrunkCommit(
            sha=f"{number:040x}", time=datetime.now(UTC), title=f"Commit {number}", moves=moves
        )
        return TrunkLine(since=since, commits=[commit])

    def last_run(self) -> tuple[RunUpload, list[str]]:
        """With the keys of its changes."""
        emitted = {case: self._emit(case, "add") for case in self.changing}
        run = self._numbered(self.shape.runs, f"{1:040x}", emitted)
        for case in self.changing[:_COMPILED]:
            old, new = (self._keep(self._assembly(case, first)) for first in ("v_add_i32", "v_add_u32"))
            change = CodeChange(False, {}, {"v_add_i32": (1, 0), "v_add_u32": (0, 1)})
            run.evidence[case] = Evidence(MachineCode("LLVM 22", change, change.summary(), old=old, new=new))
        changes = (Change(c, self.pinned[c].canonical, BLESSING, new.canonical) for c, new in emitted.items())
        return run, [change.key for change in changes]

    def _numbered(self, number: int, base: str | None, emitted: dict[str, Digests]) -> RunUpload:
        origin = Origin(
            title=f"Commit {number}",
            head=f"{number:040x}",
            base=base,
            pull_request=number if emitted else None,
            trunk=not emitted,
            # So the check that a reviewer is no author has runs to look through.
            authors=[f"email:{'author' if number == self.shape.runs else 'reviewer'}@example.com"],
        )
        return self.run(origin, emitted)

    def run(self, origin: Origin, emitted: dict[str, Digests]) -> RunUpload:
        return RunUpload(
            format=FORMAT,
            origin=origin,
            passed=not emitted,
            cases=self.shape.families * self.shape.cases,
            rules=dict.fromkeys(self._pins, self._rules),
            pins=self._pins,
            base_pins=self._pins,
            records=self._records,
            emitted=[self._keep(text) for text in texts_of(emitted)],
        )

    def _cases(self, family: int) -> list[str]:
        return [f"family{family}/{ARCHS[n % 5]}/llvm{22 + n % 2}/n={n}" for n in range(self.shape.cases)]

    def _emit(self, case: str, edit: str) -> Digests:
        text = self._module(case, edit) if self.shape.kind == "llvm" else self._document(case, edit)
        return Digests(self._keep(text), sha256(self._kind.canonical(text).encode()))

    def _module(self, case: str, edit: str) -> str:
        lines = self.shape.lines
        body = "".join(f"  %v{n + 1} = mul i32 %v{n}, {n + 3}\n" for n in range(lines))
        return f'define i32 @"{case}"(i32 %x) {{\n  %v0 = {edit} i32 %x, 1\n{body}  ret i32 %v{lines}\n}}\n'

    def _document(self, case: str, edit: str) -> str:
        """Its own key has no digit, since keys that differ only in a number make one cause."""
        own = sha256(case.encode())[:12].translate(str.maketrans("0123456789", "ghijklmnop"))
        return json.dumps({"operation": edit, own: len(edit)})

    def _assembly(self, case: str, first: str) -> str:
        body = "".join(f"\tv_mul_lo_u32 v{n % 200}, v{(n + 1) % 200}, {n}\n" for n in range(self.shape.lines))
        return f'"{case}":\n\t{first} v0, v0, 1\n{body}\ts_endpgm\n'

    def _keep(self, text: str) -> str:
        self.unsent[digest := sha256(text.encode())] = zstd.compress(text.encode())
        return digest
