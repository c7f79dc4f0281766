"""The service believes no digest that it can compute, and states its limits."""

import base64
import copy
from compression import zstd

import httpx2
import pytest

from harness.gate.review import bundle
from harness.gate.review.api_models import MAX_REQUEST
from harness.outcomes import sha256

ONE = "alpha/gfx942/plain/n=1"


def frame(data):
    return base64.b64encode(zstd.compress(data)).decode()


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

    raw, canonical = saved["emitted"][ONE].split()
    other = sha256(b"what the attacker wants")
    assert "canonical digest" in upload(emitted={ONE: f"{raw} {other}"}).json()["detail"]
    assert "not uploaded" in upload(emitted={ONE: f"{other} {canonical}"}).json()["detail"]
    # The new text offered as the old one would hide the edit.
    honest = upload().json()
    assert upload(old_texts={ONE: raw}).json()["causes"] == honest["causes"]
    assert upload(passed=True).json()["verdict"] == "fail"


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
    saved["emitted"][ONE] = r'refused "nul \u0000 and surrogate \udc80"'
    report = {"review": team.api("ci", "POST", "/runs", saved).json()}
    assert any("surrogate" in cause["summary"] for cause in report["review"]["causes"])
    assert team.decide(report, comment="nul \0")["pending"] == 0
