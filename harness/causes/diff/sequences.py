"""Aligning and grouping sequences."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from rapidfuzz.distance import Indel

# The library keeps a bit for each pair of elements, so this is 50 MB.
_MOST_PAIRS = 400_000_000


def common(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The index pairs of a longest common subsequence, or of a long one if the input is huge."""
    numbers: dict[Hashable, int] = {}
    ours, theirs = ([numbers.setdefault(each, len(numbers)) for each in side] for side in (old, new))
    pieces = int((len(old) * len(new) / _MOST_PAIRS) ** 0.5) + 1
    for piece in range(pieces):
        a, b = (slice(len(side) * piece // pieces, len(side) * (piece + 1) // pieces) for side in (old, new))
        for block in Indel.editops(ours[a], theirs[b]).as_matching_blocks():
            first, second = a.start + block.a, b.start + block.b
            yield from zip(range(first, first + block.size), range(second, second + block.size), strict=True)


def gaps(pairs: Iterable[tuple[int, int]], old: range, new: range) -> Iterator[tuple[range, range]]:
    """Yields the ranges of indexes that lie between matched pairs, leaving out empty ones."""
    a, b = old.start, new.start
    for first, second in (*pairs, (old.stop, new.stop)):
        if first > a or second > b:
            yield range(a, first), range(b, second)
        a, b = first + 1, second + 1


def in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Returns the most of `pairs`, sorted by first index, whose second index rises too. The rest moved."""
    seconds = [second for _, second in pairs]
    if seconds == sorted(seconds):
        return pairs
    tails: list[int] = []
    lengths = []
    for second in seconds:
        length = bisect_left(tails, second)
        tails[length : length + 1] = [second]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]


def grouped[T, K: Hashable](members: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


class Unions:
    """Disjoint sets of numbers."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def find(self, member: int) -> int:
        parents = self._parents
        while (parent := parents.get(member, member)) != member:
            parents[member] = parents.get(parent, parent)
            member = parent
        return member

    def join(self, one: int, other: int) -> None:
        low, high = sorted((self.find(one), self.find(other)))
        self._parents[high] = low
