"""How far a cause reaches, in words."""

from collections.abc import Collection, Iterable, Mapping

from harness import ids
from harness.llvm.archs import wave_size
from harness.wording import counted, listed


class Reach:
    def __init__(
        self,
        universe: Iterable[str],
        rules: Mapping[str, Mapping[str, str]] | None = None,
        paths: bool = False,
    ) -> None:
        """`universe` has every id that was compared. `rules` go by family. With `paths`, ids are files."""
        self._paths = paths
        self._own = {family: each for family, each in (rules or {}).items() if "arch" in each}
        _, self._archs, self._flavors = self._axes(universe)
        self._archs |= {
            v for each in self._own.values() for n, v in each.items() if n.startswith(ids.ARCH_RULE)
        }

    def _axes(self, cases: Iterable[str]) -> tuple[set[str], set[str], set[str]]:
        if self._paths:
            archs = {ids.arch_in(case) or ids.NO_AXIS for case in cases}
            return set(), archs, set()
        # The parameters matter only where they decide the arch.
        heads = {
            case if self._own and ids.family_of(case) in self._own else case.rpartition("/")[0]
            for case in cases
        }
        axes = {ids.axes_of(head, self._own.get(ids.family_of(head))) for head in heads}
        return set(map(ids.family_of, heads)), {arch for arch, _ in axes}, {flavor for _, flavor in axes}

    def describe(self, cases: Collection[str]) -> str:
        families, archs, flavors = self._axes(cases)
        words = [counted(len(cases), "file" if self._paths else "case")]
        if families:
            words[0] += (
                f" in {listed(sorted(families)) if len(families) <= 2 else counted(len(families), 'family')}"
            )
        if ids.NO_AXIS not in archs:
            words.append(self._archs_in_words(archs))
        if ids.NO_AXIS not in flavors and flavors < self._flavors - {ids.NO_AXIS}:
            words.append(f"only under {listed(sorted(flavors))}")
        return ", ".join(words)

    def _archs_in_words(self, archs: set[str]) -> str:
        known = self._archs - {ids.NO_AXIS}
        if len(archs) > 1:
            if archs == known:
                return "every arch"
            for wave, other in ((32, 64), (64, 32)):
                if archs == {arch for arch in known if wave_size(arch) == wave}:
                    return f"every wave{wave} arch, no wave{other}"
            if len(archs) > 2 and len(known - archs) == 1:
                return f"every arch but {min(known - archs)}"
        return f"on {listed(sorted(archs), 4)}"
