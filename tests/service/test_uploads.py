"""The service believes no digest that it can compute, and states its limits."""

import base64
import copy
import json
import zipfile
from compression import zstd

import httpx2
import pytest

from harness.errors import GoldenError
from harness.gate.review import bundle, client
from harness.gate.review.api_models import FORMAT, MAX_CHANGES, MAX_REQUEST
from harness.outcomes import sha256

ONE = "alpha/gfx942/plain/n=1"


def frame(data):
    return base64.b64encode(zstd.compress(data)).decode()


def team_text(team, digest):
    found = team.api("ci", "POST", "/texts/fetch", {"digests": [digest]}).json()["texts"]
    return zstd.decompress(base64.b64decode(found[digest])).decode()


def as_text(team, lines):
    """Sends them, and gives what a run has under `emitted`."""
    return team.api("ci", "POST", "/texts", {"texts": [frame(lines.encode())]}).json()["digests"]


@pytest.fixture
def saved(team, branch, tmp_path):
    """A drifted run whose texts are on the server, and which is not."""
    branch.check("--base", "main", "--save-run", tmp_path / "run", code=1)
    with bundle.opened(tmp_path / "run") as found:
        frames = [base64.b64encode(packed()).decode() for packed in found.texts.values()]
        assert team.api("ci", "POST", "/texts", {"texts": frames}).json()["digests"] == list(found.texts)
        return found.run.model_dump()


def test_an_upload_is_safe_to_repeat_and_lacks_nothing_the_second_time(team, saved):
    first, second = (team.api("ci", "POST", "/runs", saved).json() for _ in range(2))
    assert first["id"] == second["id"]
    assert len(team.api("viewer", "GET", "/runs").json()) == 1
    unknown = sha256(b"unknown")
    asked = {"digests": [*saved["pins"].values(), unknown]}
    assert team.api("ci", "POST", "/texts/missing", asked).json() == {"digests": [unknown]}


def test_a_client_cannot_show_one_text_and_get_another_approved(team, saved):
    def upload(**changes):
        return team.api("ci", "POST", "/runs", copy.deepcopy(saved) | changes)

    raw, canonical = team_text(team, saved["emitted"][0]).partition(f"{ONE} ")[2].split()[:2]
    other = sha256(b"what the attacker wants")
    assert "canonical digest" in upload(emitted=as_text(team, f"{ONE} {raw} {other}")).json()["detail"]
    assert "not uploaded" in upload(emitted=as_text(team, f"{ONE} {other} {canonical}")).json()["detail"]
    assert "not uploaded" in upload(emitted=[other]).json()["detail"]
    for line in ("", ONE, f"{ONE} {raw}", "alpha removed", "alpha/é removed"):
        assert "is no output of a case" in upload(emitted=as_text(team, line)).json()["detail"]
    for lines in (f"{ONE} removed\n" * MAX_CHANGES, f'{ONE} refused "{"x" * 20_000}"'):
        assert upload(emitted=as_text(team, lines)).status_code == 413
    # The new text offered as the old one would hide the edit.
    honest = upload().json()
    assert upload(old_texts={ONE: raw}).json()["causes"] == honest["causes"]
    assert upload(passed=True).json()["verdict"] == "fail"


def test_another_release_is_told_to_upgrade(team, tmp_path, monkeypatch):
    first = {
        "origin": {},
        "passed": True,
        "cases": 1,
        "rules": {},
        "pins": {},
        "base_pins": {},
        "emitted": {},
    }
    for run in (first, first | {"format": FORMAT + 1}):
        for path, body in (("/runs", run), ("/fork-runs", {"run": run})):
            assert "another release. Upgrade" in team.api("ci", "POST", path, body).json()["detail"]
        with zipfile.ZipFile(tmp_path / "run", "w") as file:
            file.writestr("run.json", json.dumps(run))
        with pytest.raises(GoldenError, match=r"another release\. Upgrade"), bundle.opened(tmp_path / "run"):
            pass

    monkeypatch.setenv("GOLDEN_TOKEN", team.tokens["ci"])
    monkeypatch.setattr(client, "FORMAT", FORMAT + 1)
    with pytest.raises(GoldenError, match=r"of this release\. Upgrade"):
        client.Client(team.url).passed_on_trunk()


def test_another_projects_texts_stay_closed(team, saved):
    headers = {"Authorization": f"Bearer {team.tokens['outsider']}"}
    answer = httpx2.post(
        f"{team.url}/api/v1/projects/other/runs", json=saved, headers=headers, trust_env=False
    )
    assert answer.status_code == 422
    assert "not uploaded" in answer.json()["detail"]


def test_sizes_are_limited_before_and_after_unpacking(team):
    bomb = team.api("ci", "POST", "/texts", {"texts": [frame(bytes(257 << 20))]})
    assert (bomb.status_code, "256 MB" in bomb.text) == (413, True)
    assert team.api("ci", "POST", "/texts", {"texts": ["AAAA"]}).status_code == 422
    headers = {"Authorization": f"Bearer {team.tokens['ci']}", "Content-Type": "application/json"}
    chunks = (b" " * (1 << 20) for _ in range((MAX_REQUEST >> 20) + 1))
    url = f"{team.url}/api/v1/projects/compiler/texts"
    assert httpx2.post(url, content=chunks, headers=headers, trust_env=False, timeout=60).status_code == 413


def test_any_character_survives_the_database(team, saved):
    saved["origin"]["title"] = saved["origin"]["branch"] = "nul \0 and é"
    saved["emitted"] = as_text(team, rf'{ONE} refused "nul \u0000 and surrogate \udc80"')
    report = {"review": team.api("ci", "POST", "/runs", saved).json()}
    assert any("surrogate" in cause["summary"] for cause in report["review"]["causes"])
    assert team.decide(report, comment="nul \0")["pending"] == 0
