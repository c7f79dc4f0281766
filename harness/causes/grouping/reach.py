"""How far a cause reaches, in words."""

from collections.abc import Collection, Iterable

from harness import ids
from harness.llvm.archs import wave_size
from harness.wording import counted, listed


class Reach:
    def __init__(self, universe: Iterable[str], paths: bool = False) -> None:
        """`universe` has every id that was compared. With `paths`, ids are file names."""
        self._paths = paths
        _, self._archs, self._flavors = self._axes(universe)

    def _axes(self, cases: Iterable[str]) -> tuple[set[str], set[str], set[str]]:
        if self._paths:
            archs = {ids.arch_in(case) or ids.NO_AXIS for case in cases}
            return set(), archs, set()
        heads = {case.rpartition("/")[0] for case in cases}
        axes = set(map(ids.axes_of, heads))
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
