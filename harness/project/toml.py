"""Reading the tables of golden.toml."""

from collections.abc import Callable, Sequence
from typing import Any

from harness.errors import GoldenError, nearest

TOP_KEYS = (
    *("archs", "flavors", "families", "goldens", "pythonpath", "compare", "python", "env", "pass_env"),
    *("scrub", "timeout", "max_output_mb", "start_method", "setup", "toolchain", "flavor", "kind"),
    *("command", "files", "indexed", "opt_level", "fp_contract", "link", "requirements"),
)


class Table:
    """One table of the file. Errors name the place, the bad value and what is accepted."""

    def __init__(self, values: Any, where: str, keys: Sequence[str]) -> None:
        if not isinstance(values, dict):
            raise GoldenError(f"{where} is {values!r}. It takes a table.")
        self.values: dict[str, Any] = values
        self.where = where
        for key in values:
            if key not in keys:
                hint = nearest(key, keys)
                if key in TOP_KEYS:
                    hint = "It is the project's, so move it above the first table."
                raise GoldenError(f"{where}: there is no key {key!r} here. {hint}")

    def get(self, key: str, default: Any, is_valid: Callable[[Any], bool], wanted: str) -> Any:
        if key in self.values and not is_valid(self.values[key]):
            raise GoldenError(f"{self.where}: `{key}` is {self.values[key]!r}. It takes {wanted}.")
        return self.values.get(key, default)

    def string(self, key: str, default: str | None = None) -> str:
        if default is None and key not in self.values:
            raise GoldenError(f"{self.where}: `{key}` is missing. Add it.")
        return str(self.get(key, default, is_string, "a string"))

    def strings(self, key: str, default: Sequence[str] = ()) -> tuple[str, ...]:
        return tuple(self.get(key, default, is_strings, 'a list of strings, as in ["a", "b"]'))

    def choice(self, key: str, default: str, choices: Sequence[str]) -> str:
        return str(self.get(key, default, choices.__contains__, " or ".join(f'"{c}"' for c in choices)))

    def count(self, key: str, default: int) -> int:
        return int(self.get(key, default, lambda v: type(v) is int and v > 0, "a whole number above 0"))

    def table(self, key: str) -> dict[str, Any]:
        return dict(self.get(key, {}, lambda v: isinstance(v, dict), f"tables, as in [{key}.NAME]"))

    def tables(self, key: str, keys: Sequence[str]) -> list["Table"]:
        found = enumerate(self.array(key, f"tables written as [[{key}]]"), 1)
        return [Table(values, f"{self.where}, [[{key}]] {number}", keys) for number, values in found]

    def array(self, key: str, wanted: str) -> list[Any]:
        return list(self.get(key, [], lambda v: isinstance(v, list), wanted))


def is_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


def is_strings(value: object) -> bool:
    return isinstance(value, list) and all(map(is_string, value))
