"""Random branches, blessings, squashes, reverts, forks, decisions and prunes must agree with a model."""

import os
from collections import Counter
from contextlib import closing

from harness.pins.db.connection import Database
from harness.service.github.rest import GitHub
from harness.service.settings import GitHubAccess

from .github.stand_in import TOKEN, StandIn
from .review_game import WEIGHTS, Game

FIRST_SEED = 2  # Its game reaches every situation.


def test_no_wrong_pass_and_no_lost_decision(tmp_path, monkeypatch, empty):
    """GOLDEN_TEST_GAMES plays more games than the one."""
    games = int(os.environ.get("GOLDEN_TEST_GAMES", 1))
    for name in [name for name in os.environ if name not in empty.env]:
        monkeypatch.delenv(name)  # CI's variables would make each run one of a pull request.
    for name, value in empty.env.items():
        monkeypatch.setenv(name, value)
    seen = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + games):
        (root := tmp_path / f"game{seed}").mkdir()
        with (
            Database(f"sqlite:///{root}.db").opened() as database,
            StandIn(root) as stand_in,
            closing(GitHub(GitHubAccess(api=stand_in.url, token=TOKEN))) as github,
        ):
            game = Game(root, database, github, seed)
            for move in game.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=30):
                getattr(game, move)()
        seen += game.seen
    assert len(seen) == 9, f"the games must reach every hard situation, but reached only {seen}"
