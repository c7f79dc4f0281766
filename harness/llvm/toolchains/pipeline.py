"""How a flavor's IR becomes machine code. Evidence holds only for the pipeline that was used."""

import re
from dataclasses import dataclass
from pathlib import Path

CONTRACTIONS = ("on", "fast", "off")

_ARITHMETIC = re.compile(r'^(\s*%(?:[-\w.$]+|"[^"\n]*") = f(?:add|sub|mul))((?: [a-z]+(?= ))*)', re.M)
_FAST_BUT_NOT_CONTRACTED = " reassoc nnan ninf nsz arcp afn"


@dataclass(frozen=True)
class Pipeline:
    opt_level: int = 3
    fp_contract: str = "on"  # `on` fuses a multiply and an add only where the IR allows it.
    link: tuple[Path, ...] = ()  # Bitcode libraries, in order.

    def __str__(self) -> str:
        words = [f"O{self.opt_level}"]
        if self.fp_contract != "on":
            words.append(f"FP contraction {self.fp_contract}")
        if self.link:
            words.append(f"linking {' + '.join(path.name for path in self.link)}")
        return ", ".join(words)

    @property
    def identity(self) -> str:
        """Changes when a setting or a library does."""
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in self.link if path.is_file()]
        return ascii((self, stamps))

    def contracted(self, text: str) -> str:
        """Sets the `contract` flags, since not every toolchain has an option for it."""
        if self.fp_contract == "on":
            return text

        def flagged(found: re.Match[str]) -> str:
            if self.fp_contract == "fast":
                return f"{found[1]} contract{found[2]}"
            return found[1] + found[2].replace(" contract", "").replace(" fast", _FAST_BUT_NOT_CONTRACTED)

        return _ARITHMETIC.sub(flagged, text)
