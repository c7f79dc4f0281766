"""The work of an upload, a page and a decision is counted, and must not grow with what it need not."""

import asyncio
import base64

import httpx2
import pytest
from sqlalchemy import Engine, event, select, update

from harness.gate.review import bundle
from harness.gate.review.api_models import MAX_CHANGES
from harness.pins.db.connection import among
from harness.service import analysis, run_changes
from harness.service.app import create
from harness.service.models import AccountRow, ChangeRow, CredentialRow, RunRow
from harness.service.settings import Settings

API = "/api/v1/projects/compiler"

# Every case has one cause of its own, and one that all share.
MANY = """
from harness import family

@family(kind="json", params={{"n": list(range(30))}})
def many(case):
    own = "".join("abcdefghij"[int(digit)] for digit in str(case.params["n"]))
    return {{"shared": "{word}", own: len("{word}")}}
"""


class Heard:
    """A second application on the team's database, in this process, so that its statements can be heard."""

    def __init__(self, team):
        self.team, self.statements = team, []
        self.app = create(Settings(database=team.database_url, url=team.url))
        self._client = httpx2.AsyncClient(transport=httpx2.ASGITransport(self.app), base_url=team.url)

    def note(self, *arguments):
        self.statements.append(arguments[2])

    def ask(self, path, body=None, who="reviewer", status=200):
        self.statements.clear()
        headers = {"Authorization": f"Bearer {self.team.tokens[who]}"}
        answer = asyncio.run(
            self._client.request("POST" if body else "GET", path, json=body, headers=headers)
        )
        assert answer.status_code == status, answer.text
        return answer

    def count(self, words):
        return sum(words in statement for statement in self.statements)


@pytest.fixture
def heard(team):
    found = Heard(team)
    found.ask(team.sign_in_link("reviewer"), {"by": "POST"}, status=303)
    event.listen(Engine, "before_cursor_execute", note := found.note)
    yield found
    event.remove(Engine, "before_cursor_execute", note)
    found.app.state.service.database.close()


@pytest.fixture
def upload(team, project, tmp_path):
    """Of 60 changes, whose texts the server has."""
    project.write("families/many.py", MANY.format(word="one"))
    project.bless()
    project.commit("Start")
    project.git("checkout", "-q", "-b", "topic")
    project.write("families/many.py", MANY.format(word="three"))
    project.commit("Three")
    project.check("--base", "main", "--save-run", tmp_path / "run", code=1)
    with bundle.opened(tmp_path / "run") as found:
        frames = [base64.b64encode(packed()).decode() for packed in found.texts.values()]
        team.api("ci", "POST", "/texts", {"texts": frames}).raise_for_status()
        return found.run.model_dump()


def cases_of(run):
    return {case for cause in run["causes"] for case in cause["cases"]}


def test_an_upload_and_a_decision_make_no_statement_for_each_change(heard, upload):
    run = heard.ask(f"{API}/runs", upload, "ci").json()
    assert run["changes"] == 60 and len(heard.statements) < 55 and not heard.count("FROM artifacts")

    causes = [cause["id"] for cause in run["causes"]]
    assert len(causes) == 31
    for chosen in ({"causes": causes[:1]}, {"causes": causes}, {"cases": list(cases_of(run))}):
        heard.ask(f"{API}/runs/{run['id']}/decisions", {"action": "approve", **chosen})
        assert heard.count("INTO stances") == heard.count("DELETE FROM stances") == 1


def test_a_large_run_is_listed_once_and_its_review_is_never_stale(team, heard, upload, monkeypatch):
    monkeypatch.setattr(run_changes, "_FEWEST_KEPT", 60)
    listing, run = "SELECT changes.id, changes.subject", heard.ask(f"{API}/runs", upload, "ci").json()
    assert heard.count(listing) == 1
    page, cause = f"/p/compiler/runs/{run['id']}", max(run["causes"], key=lambda each: len(each["cases"]))
    paths = page, f"{page}/causes/{cause['id']}", f"{page}/case?case={cause['cases'][0]}"
    for action, badge in (("approve", "approved"), ("reject", "rejected"), ("revoke", "pending")):
        team.decide({"review": run}, action)  # In another process.
        for path in (*paths, f"{page}?state={badge}"):
            assert f'<span class="badge {badge}">' in heard.ask(path).text.partition("<article")[2]
            assert not heard.count(listing)
    heard.ask(f"/api/v1/projects/other/runs/{run['id']}", who="outsider", status=404)

    monkeypatch.setattr(run_changes, "_MOST_KEPT", 100)
    heard.ask(f"{API}/runs", upload | {"cases": 61}, "ci")
    heard.ask(page)
    assert heard.count(listing) == 1


def test_another_run_with_a_kept_runs_id_shows_its_own_changes(heard, upload, monkeypatch):
    monkeypatch.setattr(run_changes, "_FEWEST_KEPT", 60)
    run = heard.ask(f"{API}/runs", upload, "ci").json()
    with heard.app.state.service.database.write() as connection:  # As when a copy is put back.
        connection.execute(update(RunRow).values(fingerprint="another"))
        connection.execute(update(ChangeRow).values(subject=ChangeRow.subject + "0"))
    shown = heard.ask(f"{API}/runs/{run['id']}").json()
    assert cases_of(shown) == {f"{case}0" for case in cases_of(run)}


def test_too_many_changes_are_refused_before_any_is_examined(heard, upload, monkeypatch):
    monkeypatch.setattr(analysis, "MAX_CHANGES", 59)
    assert "Bless it in parts" in heard.ask(f"{API}/runs", upload, "ci", 413).text
    assert heard.count("FROM texts") == len(upload["pins"]) + len(upload["emitted"])

    answer = heard.ask(f"{API}/approvals", {"keys": ["0" * 64] * (MAX_CHANGES + 1)}, status=413)
    assert answer.json()["detail"] == "body.keys is over the limit of 200,000 entries. Send fewer at once."
    decision = {"action": "reject", "comment": "x" * 10_001}
    assert "10,000 characters" in heard.ask(f"{API}/runs/1/decisions", decision, status=413).text


def test_any_number_of_values_go_in_one_statement(heard):
    with heard.app.state.service.database.read() as connection:
        for values, found in ((range(2, 100_000), [2, 3]), ((), [])):
            query = select(CredentialRow.id).where(among(connection, CredentialRow.id, values))
            assert list(connection.scalars(query.order_by(CredentialRow.id).limit(2))) == found
        names = among(connection, AccountRow.name, ["admin", 'no "such", one'])
        assert list(connection.scalars(select(AccountRow.name).where(names))) == ["admin"]
    assert max(map(len, heard.statements)) < 500
