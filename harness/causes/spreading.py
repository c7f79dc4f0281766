"""Spreading work on many texts over the cores."""

from collections.abc import Callable, Generator, Sequence

from harness.session import Session
lazy from harness.subprocesses import mapped

_BYTES_FOR_A_PROCESS = 1 << 20
_BYTES_OF_AN_INPUT = 1 << 10  # The smallest input takes as long as this much text does.


def spread[In, Out](
    function: Callable[[In], Out], inputs: Sequence[In], size: int, session: Session, title: str
) -> Generator[Out]:
    """The results in order, from as many processes as `size` bytes of text are worth."""
    size += _BYTES_OF_AN_INPUT * len(inputs)
    jobs = min(session.jobs, len(inputs), size // _BYTES_FOR_A_PROCESS + 1)
    if jobs < 2:
        results = map(function, inputs)
        yield from results if size < _BYTES_FOR_A_PROCESS else session.progress(results, title, len(inputs))
        return
    # An interrupt waits for the chunks under way, so none holds much text.
    chunk = max(1, min(128, len(inputs) // (8 * jobs), len(inputs) * _BYTES_FOR_A_PROCESS // size))
    with mapped(function, inputs, jobs, chunk) as found:
        yield from session.progress(found, title, len(inputs))
