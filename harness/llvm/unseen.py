"""What machine code cannot show of a module: code that the optimizer deletes, and facts for the runtime."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from harness.errors import BadArtifact
from harness.kinds.llvm.canonical import canonical
from harness.kinds.llvm.lexer import NAME, mask, string_value, unmask
from harness.llvm import targets
from harness.llvm.ir import GLOBAL
from harness.wording import clipped, listed

_DISCARDABLE = re.compile(r"\b(?:internal|private|linkonce|linkonce_odr|available_externally)\b")
# With no attributes or metadata, and with quotes only round names.
_PLAIN_INSTRUCTION = re.compile(
    r'\s*(?:%(?:[-\w.$]+|"[^"]*") = (?!type\b)|store |br |ret )[^"!#]*(?:(?<=[%@])"[^"]*"[^"!#]*)*'
)
_ENTITY = re.compile(
    rf"^define [^@\n]*(@{NAME}).*\{{\n(?:[^}}].*\n)*\}}$|^(@{NAME}|![-\w.$\\]+|attributes #\d+) = .*",
    re.M | re.A,
)
_DECLARED_FUNCTION = re.compile(r'^\s*declare [^@\n]*@"?(?!llvm\.)([-\w$.]+)', re.M)
_DYNAMIC_LDS = re.compile(r"^\s*@\S+ = external [^\n;]*addrspace\(3\) global", re.M)
_REFERENCE = re.compile(r"[!#]\d+\b")
_STRING_ATTRIBUTE = re.compile(r'(?<![\w!])(?<!section )(?<!partition )(?<!gc )("[^"]*")(?: ?= ?("[^"]*"))?')
_ATTACHMENT = re.compile(r" (![-\w.$]+) (!\d+)")
_READ_ATTRIBUTES = re.compile(
    r"target-(cpu|features)|tune-cpu|denormal-fp-math.*|[-\w]+-fp-math|no-trapping-math|less-precise-fpmad"
    r"|frame-pointer|stack-protector-buffer-size|uniform-work-group-size|min-legal-vector-width|no-builtin.*"
    r"|no-jump-tables|use-soft-float|wchar_size|PI[CE] Level|uwtable|Dwarf Version|Debug Info Version"
)
_READ_METADATA = re.compile(
    r"!(llvm\.|nvvm|opencl\.|kernel_arg_|reqd_work_group_size|work_group_size_hint|vec_type_hint|prof$|dbg$)"
)
_MLIR_MODULE = re.compile(r"^\s*module\b.*?attributes (\{.*\})", re.M)


def unseen_change(old: str, new: str) -> str:
    """A change between two modules that is not in their machine code, in words. Empty if there is none."""
    differing = set(old.splitlines()) ^ set(new.splitlines())
    if all(map(_PLAIN_INSTRUCTION.fullmatch, differing)) and not _may_lose_code(old):
        return ""  # The usual case, decided without parsing.
    try:
        before, after = _MaskedModule(old), _MaskedModule(new)
    except BadArtifact as error:
        return f"the IR cannot be read: {error}"
    shared = before.symbols.keys() & after.symbols.keys()
    for name in sorted(before.deleted | after.deleted):
        was, now = before.spelt_out(name), after.spelt_out(name)
        if was != now and (name in shared or " internal " not in (was or now).partition("\n")[0]):
            return f"{unmask(name)} changed, but nothing uses it, so it is not in the machine code"
    for name in sorted(shared):
        if (was := before.declaration(name)) != (now := after.declaration(name)) and was and now:
            return f"{unmask(name)} changed, and its memory is allocated at launch or elsewhere"
    facts = [module.runtime_facts(shared) for module in (before, after)]
    if changed := sorted(name for name in {*facts[0], *facts[1]} if facts[0][name] != facts[1][name]):
        return f"{listed([clipped(name) for name in changed])} changed, which a runtime may read"
    return ""


def unseen_in_mlir(old: str, new: str) -> str:
    """Triton, for one, keeps the number of warps and the size of dynamic LDS in a module's attributes."""
    if _MLIR_MODULE.findall(old) != _MLIR_MODULE.findall(new):
        return "the module's attributes changed, which a runtime may read"
    return ""


def caveats(ir: str, assembly: str) -> Iterator[str]:
    """Why the figures of `assembly`, compiled from `ir`, may not be those of the program that runs."""
    undefined = [
        f"@{name}"
        for name in dict.fromkeys(_DECLARED_FUNCTION.findall(ir))
        if re.search(rf"(?<![\w.$]){re.escape(name)}(?![\w.$])", assembly)
        if not re.search(rf"Begin function {re.escape(name)}$", assembly, re.M)
    ]
    if undefined:
        yield (
            f"the figures are unreliable, since the code calls the undefined {listed(sorted(undefined))}: "
            "give the flavor a library with `link`"
        )
    if _DYNAMIC_LDS.search(ir):
        yield "LDS and occupancy leave out the dynamic LDS, whose size is given at launch"


def _may_lose_code(text: str) -> bool:
    return any(_DISCARDABLE.search(line) for line in text.splitlines() if "define" in line)


class _MaskedModule:
    """Canonical IR, masked so that no pattern matches inside a string. Several modules are read as one."""

    def __init__(self, text: str) -> None:
        self._entities: dict[str, str] = defaultdict(str)
        for found in _ENTITY.finditer(mask(canonical(text.removeprefix("\ufeff")))):
            self._entities[(found[1] or found[2]).removeprefix("attributes ")] += found[0]
        self.symbols = {name: text for name, text in self._entities.items() if name[0] == "@"}
        self.deleted = self.symbols.keys() - self._kept()

    def _kept(self) -> set[str]:
        kept, waiting = set[str](), [name for name in self.symbols if self._is_exported(name)]
        while waiting:
            if (name := waiting.pop()) not in kept and name in self.symbols:
                kept.add(name)
                waiting += GLOBAL.findall(self.symbols[name])
        return kept

    def _is_exported(self, name: str) -> bool:
        header = self.symbols[name].partition("\n")[0]
        if name.startswith("@llvm."):
            return name != "@llvm.global.annotations"
        is_variable = not header.startswith("define")
        return not (
            _DISCARDABLE.search(header) or (is_variable and re.search(r" external |space\(3\) ", header))
        )

    def spelt_out(self, name: str) -> str:
        """Expands attribute groups and metadata in place, since their numbers differ between modules."""
        order, numbers = [name], {name: 0}

        def numbered(reference: re.Match[str]) -> str:
            if reference[0] not in numbers:
                numbers[reference[0]] = len(order)
                order.append(reference[0])
            return f"<{numbers[reference[0]]}>"

        return "\n".join(_REFERENCE.sub(numbered, self._entities.get(each, "")) for each in order)

    def declaration(self, name: str) -> str:
        """The type and alignment of a variable that the module does not define."""
        written = self.symbols[name].partition("\n")[0]
        return re.sub(r".*? (?:global|constant) ", "", written, count=1) if " = external " in written else ""

    def runtime_facts(self, shared: set[str]) -> Mapping[str, list[tuple[str, str]]]:
        """The owners and values of each attribute, flag and piece of metadata that LLVM ignores."""
        facts: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, text in self.symbols.items():
            owner, header = name if name in shared else "", text.partition("\n")[0]
            if not header.startswith("define"):
                header = ""
            groups = "".join(self._entities.get(group, "") for group in re.findall(r"#\d+", header))
            for key, value in _STRING_ATTRIBUTE.findall(header.replace(name, "") + " " + groups):
                if not _is_read(key):
                    facts[f"the attribute {unmask(key)}"].append((owner, value))
            for key, node in _ATTACHMENT.findall(header):
                if not _READ_METADATA.match(key):
                    facts[key].append((owner, self.spelt_out(node)))
        for name in self._entities:
            if name[0] == "!" and not (name[1].isdigit() or _READ_METADATA.match(name)):
                facts[name].append(("", self.spelt_out(name)))
        for node in _REFERENCE.findall(self._entities.get("!llvm.module.flags", "")):
            if (key := re.search(r'"[^"]*"', self._entities.get(node, ""))) and not _is_read(key[0]):
                facts[f"the module flag {unmask(key[0])}"].append(("", self.spelt_out(node)))
        for values in facts.values():
            values.sort()
        return facts


def _is_read(masked: str) -> bool:
    key = string_value(masked).decode(errors="replace")
    return any(known.fullmatch(key) for known in (_READ_ATTRIBUTES, *(t.attributes for t in targets.TARGETS)))
