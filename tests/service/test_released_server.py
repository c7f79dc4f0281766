"""A team's database and backup from the first release.

That release wrote released_backup.jsonl, unzipped here. Runs 1 and 2 are of the trunk.
Run 3 blesses B and is approved, 4 drifts on to C and is rejected, 5 blesses C, 6 waits, and 7 crashes.
"""

import gzip
import json
from compression import zstd
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData, select, update

from harness.errors import GoldenError
from harness.pins.db.connection import Database
from harness.service import accounts, maintenance
from harness.service.models import PinFileRow

RELEASED = Path(__file__).with_name("released_backup.jsonl")
# Migrations give faults another form, and reject run 5, whose output was rejected from another pin.
MIGRATED = {
    "runs": {"faults", "verdict", "pending", "rejected"},
    "changes": {"state"},
    "outbox": {"wanted", "due"},
}


@pytest.fixture
def backup(tmp_path):
    (path := tmp_path / "released.backup").write_bytes(gzip.compress(RELEASED.read_bytes()))
    return path


@pytest.fixture(params=["in place", "from a backup"])
def upgraded(request, database_url, backup):
    database = Database(database_url)
    if request.param == "in place":
        with database.opened("0001"), database.write() as connection:
            (schema := MetaData()).reflect(connection)
            maintenance.fill(connection, schema.tables, backup)
            if not database.is_sqlite:  # Token 3 was issued and revoked.
                connection.exec_driver_sql("SELECT nextval('credentials_id_seq')")
    with database.opened():
        if request.param == "from a backup":
            maintenance.restore(database, backup)
        yield database


def test_every_row_is_kept_and_review_goes_on(upgraded, database_url, tmp_path, serving, empty):
    maintenance.backup(upgraded, tmp_path / "new.backup")
    now = [json.loads(line) for line in gzip.decompress((tmp_path / "new.backup").read_bytes()).splitlines()]
    for table, row in map(json.loads, RELEASED.read_text().splitlines()[1:]):
        kept = {name: value for name, value in row.items() if name not in MIGRATED.get(table, ())}
        assert any(name == table and kept.items() <= new.items() for name, new in now[1:]), (table, row)

    with upgraded.write() as connection:
        tokens = {
            name: accounts.issue_token(connection, "test", "new", account=name)
            for name in ("author", "reviewer", "blank")
        }
        assert min(number for number, _ in tokens.values()) > 3
        link = accounts.issue_link(connection, "test", "reviewer")

    with serving(empty, "--database", database_url) as server, closing(server.client()) as client:

        def decide(who, run, action, case):
            body, token = {"action": action, "cases": [f"f/-/-/n={case}"]}, tokens[who][1]
            path = f"/api/v1/projects/compiler/runs/{run}/decisions"
            return client.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

        client.post(f"/sign-in/link/{link}")
        pages = {run: client.get(f"/p/compiler/runs/{run}").raise_for_status().text for run in range(1, 8)}
        assert "B is fine" in pages[3] and "Every change is approved" in pages[3] and "KeyError" in pages[7]
        assert "Not C" in pages[5] and "1 change rejected" in pages[5]
        assert decide("reviewer", 5, "revoke", 1).json()["verdict"] == "pending"
        # One account was given two addresses as one, and another an empty one.
        assert "is an author" in decide("author", 6, "approve", 2).text
        assert "lists no email address" in decide("blank", 6, "approve", 2).text
        assert decide("reviewer", 6, "approve", 2).json()["verdict"] == "pass"


@pytest.mark.parametrize(
    ("first_line", "complaint"),
    [('["golden-backup", "9999"]', "later release"), ("[1, 2]", "no whole backup")],
)
def test_a_file_that_no_migration_leads_from_is_refused(new_database, backup, first_line, complaint):
    backup.write_bytes(gzip.compress(first_line.encode()))
    with Database(new_database("sqlite")).opened() as database, pytest.raises(GoldenError, match=complaint):
        maintenance.restore(database, backup)


def test_old_refusals_get_their_exact_places_or_are_summed_up_again(database_url, backup):
    places = ("gfx90a%3Axnack/old/n=1", "gfx942/new/n=1", "gfx942/new/n=2")
    text = "".join(f'f/{place} refused "no \\"wave\\"" {"0" * 12}\n' for place in places)
    database = Database(database_url)
    with database.opened("0001"), database.write() as connection:
        (schema := MetaData()).reflect(connection)
        maintenance.fill(connection, schema.tables, backup)
        files, texts = schema.tables["pin_files"], schema.tables["texts"]
        kept, lost, *_ = connection.scalars(select(files.c.digest)).all()
        blurred = [['no "wave"', 3, ["gfx90a:xnack", "gfx942"], ["new", "old"]]]
        connection.execute(update(files).where(files.c.digest.in_([kept, lost])).values(refusals=blurred))
        packed = zstd.compress(text.encode())
        connection.execute(update(texts).where(texts.c.digest == kept).values(data=packed))
        connection.execute(texts.delete().where(texts.c.digest == lost))
    with database.opened(), database.read() as connection:
        refusals = dict(connection.execute(select(PinFileRow.digest, PinFileRow.refusals)).all())
    assert refusals[kept] == [['no "wave"', 3, [["gfx90a:xnack", "old"], ["gfx942", "new"]]]]
    assert lost not in refusals
