"""Crashes, reviewers at once, the log, backups and pruning."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import DBAPIError

from harness.gate.review import bundle
from harness.pins.db import texts
from harness.pins.db.connection import Database
from harness.service.models import AuditRow, Base, RunChangeRow, RunRow, StanceRow


def contents(url):
    with Database(url).opened() as database, database.read() as connection:
        return {t.name: sorted(map(repr, connection.execute(select(t)))) for t in Base.metadata.sorted_tables}


@pytest.mark.usefixtures("without_evidence")
def test_reviewers_at_once_lose_nothing(new_team, database_url, branch):
    branch.bless()
    with new_team(branch, database_url, "--workers", "2") as team:
        report = team.check(branch, code=3)
        cases = [case["id"] for case in report["cases"]]
        work = [(who, "approve", case) for case in cases for who in ("reviewer", "second")]
        work.insert(3, ("admin", "reject", cases[1]))
        with ThreadPoolExecutor(len(work)) as threads:
            list(threads.map(lambda each: team.decide(report, each[1], each[0], cases=[each[2]]), work))
        review = team.check(branch, code=1)["review"]
        assert (review["pending"], review["rejected"]) == (0, 1)
        assert sum(bool(entry["run_id"]) for entry in team.api("viewer", "GET", "/audit").json()) == len(work)


@pytest.mark.usefixtures("without_evidence")
def test_kill_9_loses_nothing_acknowledged_and_leaves_nothing_half_applied(team, branch, tmp_path):
    branch.bless()
    report = team.check(branch, "--save-run", tmp_path / "run", code=3)
    with bundle.opened(tmp_path / "run") as saved:
        upload = saved.run.model_dump()
    causes = [cause["id"] for cause in report["review"]["causes"]]
    runs, comments, answered = [], [], threading.Semaphore(0)

    def until_killed(work):
        with suppress(httpx2.TransportError):
            for number in range(10_000):
                work(f"{threading.get_ident()} {len(runs)} {len(comments)} {number}")
                answered.release()

    def send_run(name):
        upload["origin"]["title"] = name
        runs.append(team.api("ci", "POST", "/runs", upload).json()["id"])

    def send_decision(name):
        is_approved = team.api("viewer", "GET", f"/runs/{report['review']['id']}").json()["verdict"] == "pass"
        team.decide(report, "revoke" if is_approved else "approve", causes=causes, comment=name)
        comments.append(name)

    chance = random.Random(1)
    for _ in range(3):
        with ThreadPoolExecutor(2) as threads:
            clients = [threads.submit(until_killed, work) for work in (send_run, send_decision)]
            for _ in range(chance.randint(6, 12)):
                assert answered.acquire(timeout=60)
            threading.Event().wait(chance.random() / 20)
            team.kill()
            for client in clients:
                client.result()
        team.start()

    with Database(team.database_url).opened() as database, database.read() as connection:
        assert set(comments) <= set(connection.scalars(select(AuditRow.comment)))
        sizes = dict(
            connection.execute(select(RunChangeRow.run_id, func.count()).group_by(RunChangeRow.run_id)).all()
        )
        assert set(runs) <= set(sizes) == set(connection.scalars(select(RunRow.id)))
        assert set(sizes.values()) == {8}
        approved = connection.scalar(select(AuditRow.action).order_by(AuditRow.id.desc())) == "approve"
        assert connection.scalar(select(func.count()).select_from(StanceRow)) == 8 * approved
        assert set(connection.scalars(select(RunRow.verdict))) == {"pass" if approved else "pending"}


@pytest.mark.parametrize(
    "statement", [update(AuditRow).values(actor="someone"), delete(AuditRow)], ids=["update", "delete"]
)
def test_the_log_is_append_only(new_team, empty, database_url, statement):
    new_team(empty, database_url)
    refused = pytest.raises(DBAPIError, match="append-only")
    with Database(database_url).opened() as database, refused, database.write() as connection:
        connection.execute(statement)


def test_a_backup_restores_whole_into_the_other_kind_of_database(
    team, branch, new_database, serving, tmp_path
):
    branch.bless()
    team.decide(team.check(branch, code=3))
    file, other = tmp_path / "backup", branch.root / "compiler.py"
    assert (
        "left alone"
        in branch.run("golden", "admin", "backup", other, "--database", team.database_url, code=2).err
    )
    branch.run("golden", "admin", "backup", file, "--database", team.database_url, code=0)
    assert (
        "not empty"
        in branch.run("golden", "admin", "restore", file, "--database", team.database_url, code=2).err
    )

    target = new_database("postgresql" if team.database_url.startswith("sqlite") else "sqlite")
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-200])
    assert (
        "no whole backup"
        in branch.run("golden", "admin", "restore", tmp_path / "cut", "--database", target, code=2).err
    )
    branch.run("golden", "admin", "restore", file, "--database", target, code=0)
    assert contents(target) == contents(team.database_url)
    with serving(branch, "--database", target) as restored:
        team.url = restored.url
        branch.commit("A new run, whose id must be free")
        team.check(branch, code=0)


@pytest.mark.usefixtures("without_evidence")
def test_a_restore_never_gives_a_lost_runs_link_to_another(team, branch, new_database, serving, tmp_path):
    file, seen = tmp_path / "backup", []
    branch.run("golden", "admin", "backup", file, "--database", team.database_url, code=0)
    seen.append(team.check(branch, code=1))
    for _ in range(2):
        target = new_database(team.database_url.partition(":")[0])
        branch.run("golden", "admin", "restore", file, "--database", target, code=0)
        with serving(branch, "--database", target) as restored:
            team.url = restored.url
            new = team.check(branch, code=1)
            for lost in seen:
                team.decide(lost, causes=[cause["id"] for cause in new["review"]["causes"]], status=404)
            team.decide(new)
            seen.append(new)


def test_pruning_keeps_reviewed_runs_and_blessed_text(team, branch):
    def drift(constant):
        branch.git("checkout", "compiler.py")
        branch.edit("compiler.py", "%sum, 3", f"%sum, {constant}")

    drift(4)
    abandoned = team.check(branch, code=1)
    drift(5)
    reviewed = team.check(branch, code=1)
    team.decide(reviewed)
    drift(6)
    branch.bless()
    pinned = team.check(branch, code=3)
    branch.run("golden", "admin", "prune", "--days", "0", "--database", team.database_url, code=0)

    assert [run["id"] for run in team.api("viewer", "GET", "/runs").json()] == [reviewed["review"]["id"]]
    with Database(team.database_url).opened() as database, database.read() as connection:
        for report, kept in ((abandoned, False), (reviewed, True), (pinned, True)):
            assert {
                texts.get(connection, "compiler", case["raw"]) is not None for case in report["cases"]
            } == {kept}
        assert all(texts.get(connection, "compiler", case["pin"]["raw"]) for case in abandoned["cases"])
    assert team.check(branch, code=3)["review"]["id"] > reviewed["review"]["id"]
