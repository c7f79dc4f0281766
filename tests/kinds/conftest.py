import re

import pytest

_TOKEN = re.compile(r'"[^"\n]*"|[%@!#^$.]?[-\w.$]+:?|\S')
_STRAY = ["0", "-1", "70000", "5000000000", "null", "x", ",", "\n", "\f", '""', "%", "!", "0.1"]


def _mutant(rng, text, tokens):
    one, other = rng.choice(tokens), rng.choice(tokens)
    before, after = text[: one.start()], text[one.end() :]
    alike = [token[0] for token in rng.sample(tokens, 60) if token[0][0] == one[0][0]]
    cut = rng.randrange(len(one[0]))
    lines = text.split("\n")
    line = lines.pop(rng.randrange(len(lines)))
    to = rng.randrange(len(lines))
    phrase = text[other.start() : tokens[min(tokens.index(other) + rng.randrange(4), len(tokens) - 1)].end()]
    return rng.choice(
        [
            before + after,
            before + other[0] + after,
            before + rng.choice([*alike, one[0] + "9"]) + after,
            before + rng.choice(_STRAY) + after,
            before + one[0][:cut] + rng.choice(["", "x", " "]) + one[0][cut + 1 :] + after,
            f"{before}{one[0]} {phrase} {after}",
            before + text[min(one.end() + rng.randrange(20), len(text)) :],
            "\n".join([*lines[:to], *rng.choice([[], [line]]), *lines[to:]]),
            "\n".join([*lines[:to], lines[to], *lines[to:]]),
        ]
    )


@pytest.fixture(scope="session")
def mutants():
    """Gives copies of a text, each with one random edit of a character, a token, a phrase or a line."""

    def mutants(rng, text, count):
        tokens = list(_TOKEN.finditer(text))
        return [mutant for _ in range(count) if (mutant := _mutant(rng, text, tokens)) != text]

    return mutants
