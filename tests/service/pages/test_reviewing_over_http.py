"""A review from the gate's link to a green gate, with nothing but links and forms."""

import re

import httpx2

ROOT = "/p/compiler"
CASE = "alpha/gfx1151/plain/n=1"


def status(team, report):
    return team.api("viewer", "GET", f"/runs/{report['review']['id']}").json()


def test_a_reviewer_follows_the_link_and_the_gate_turns_green(team, two_causes, visit):
    two_causes.bless(reason="Wrapping is fine")
    two_causes.commit("Bless")
    report = team.check(two_causes, code=3)
    narrow, wide = (cause["id"] for cause in status(team, report)["causes"])  # Other results rank first.
    url, reviewer = report["review"]["url"], visit(team, "reviewer")

    queue = reviewer.open("/")
    assert "1 open" in queue.words and "Awaits review" in queue.words
    run = reviewer.open(queue.link("/runs/"))
    assert "8 changes from 2 causes" in run.words and "<mark>nsw</mark>" in run.source

    # A cause's page shows the other cause's lines too, and says whose they are.
    cause = reviewer.open(f"{url}/causes/{narrow}")
    assert f"other cause {wide}" in cause.words and f"other cause {narrow}" not in cause.words

    # Under a filter, a cause's button still covers what its label says.
    filtered = reviewer.open(url, arch="gfx942", family="beta")
    assert f"decide-{narrow}" not in filtered.forms
    assert (
        "2 of its 8 changes pass the filter" in filtered.words and "Approve all 8 changes" in filtered.words
    )
    assert "family=beta" in filtered.link(f"/causes/{wide}")
    after = reviewer.submit(filtered, f"decide-{wide}", action="approve", comment="Fine\r\nby me")
    assert "reviewer approved 8 changes" in after.words and "family: beta" in after.words
    assert [each["state"] for each in status(team, report)["causes"]] == ["pending", "approved"]
    assert status(team, report)["pending"] == 4

    refused = reviewer.submit(cause, "decide-cases", 422, action="reject", case=CASE)
    assert "a rejection needs a comment" in refused.words
    assert "nothing was chosen" in reviewer.submit(cause, "decide-cases", 422, action="approve").words
    reviewer.submit(cause, "decide-cases", action="reject", case=CASE, comment="Why five?")
    assert status(team, report)["rejected"] == 1
    case = reviewer.open(f"{url}/case", case=CASE)
    assert "Why five?" in case.words
    assert "Why five?" not in reviewer.submit(case, list(case.forms)[1], action="revoke").words

    assert "Every change is approved" in reviewer.submit(run, "decide-all", action="approve").words
    team.check(two_causes, code=0)
    assert "Nothing awaits review" in reviewer.open(ROOT).words
    assert "Why five?" in reviewer.open(f"{ROOT}/audit").words

    history = reviewer.open(f"{ROOT}/history", case=CASE)
    oldest, newest = history.words.split("On branches")
    assert "Wrapping is fine" in newest and "Approved by reviewer" in newest
    assert "Nobody approved this" in oldest and "Approved by" not in oldest
    history = reviewer.open([link for link in history.links if "new=" in link][-1])
    assert "<mark>nsw</mark>" in history.source
    assert "add nsw i32" in reviewer.client.get(history.link("/texts/")).text


def test_a_page_says_who_cannot_decide_and_when_it_is_out_of_date(team, branch, visit):
    url = team.check(branch, code=1)["review"]["url"]
    author, viewer = visit(team, "author"), visit(team, "viewer")
    page = author.open(url)
    assert "you are an author" in page.words and "rebless --approved" in page.words
    assert all("disabled" in found for _, found in page.elements if found.get("value") == "approve")
    [form] = page.forms
    assert "is an author" in author.submit(page, form, 403, action="approve").words
    author.submit(page, form, 403, action="reject", comment="No", csrf="stale")
    assert viewer.open(url).forms == {} and "reviewer role" in viewer.open(url).words
    visit(team, "outsider").open(url, 404)
    assert "partial" not in page.words and "out of date" not in page.words

    branch.edit("compiler.py", "align 4", "align 8")
    newer = team.check(branch, code=1)["review"]
    assert f"Run {newer['id']} is newer" in viewer.open(url).words
    assert "This run is partial" in viewer.open(newer["url"]).words

    wanted = httpx2.get(f"{url}?arch=gfx942", trust_env=False)
    assert wanted.status_code == 401
    assert f'href="{url.removeprefix(team.url)}?arch=gfx942"' in wanted.text

    for query in ({"page": "0"}, {"state": "odd"}):
        viewer.open(url, 422, **query)
    for path in (
        f"{url}/causes/none",
        f"{url}/case?case=%00",
        f"{ROOT}/runs/{2**70}",
        f"{ROOT}/texts/0",
        "/x",
    ):
        viewer.open(path, 404)


def test_tokens_and_members_are_kept_from_the_account_page(team, visit):
    admin = visit(team, "admin")
    assert "No runs yet" in admin.open(ROOT).words and "No pins yet" in admin.open(f"{ROOT}/coverage").words
    account = admin.open("/account")
    access = admin.open(account.link("/access"))
    for page, path, listing in ((account, "/account", "/account"), (access, ROOT, f"{ROOT}/access")):
        made = admin.submit(page, f"{path}/tokens", label="nightly")
        team.tokens["new"] = re.search(r"golden_[-\w]+", made.source)[0]
        assert team.api("new", "GET", "/runs").status_code == 200
        listed = admin.open(listing)
        assert "nightly" in listed.words and team.tokens["new"] not in listed.source
        revoke = [form for form in listed.forms if form.endswith("/revoke")][-1]
        viewer = visit(team, "viewer")
        stolen = {"csrf": viewer.open("/account").forms["/sign-out"][1]["csrf"]}
        viewer.submit(listed, revoke, 404 if page is account else 403, **stolen)
        admin.submit(listed, revoke)
        assert team.api("new", "GET", "/runs").status_code == 401

    admin.submit(access, f"{ROOT}/members", account="outsider", role="viewer")
    assert {"/p/compiler", "/p/other"} <= set(visit(team, "outsider").open("/").links)
    admin.submit(access, f"{ROOT}/members", account="viewer", role="none")
    assert "no project yet" in viewer.open("/").words
    assert "Sign in" in admin.submit(account, "/sign-out", 401).words


def test_history_does_not_lend_an_approval_to_a_change_made_again(one_team, branch, visit):
    branch.bless(reason="Once")
    blessed = branch.commit("Bless")
    one_team.decide(one_team.check(branch, code=3))
    branch.git("revert", "--no-edit", blessed)
    branch.git("branch", "-f", "main")
    branch.bless(reason="Again")
    branch.commit("Bless again")
    one_team.check(branch, code=3)
    viewer = visit(one_team, "viewer")
    history = viewer.open(f"{ROOT}/history", case=CASE)
    first, again, once = history.words.split("What changed")[:3]
    assert "Again" in again and "Nobody approved" in again
    assert "Once" in once and "Approved by reviewer" in once and "First pins" in first
    ids = [found["value"] for tag, found in history.elements if tag == "option"]
    first, again, once = ids[-3:]
    assert "two sides are the same" in viewer.open(f"{ROOT}/history", case=CASE, old=once, new=again).words
    assert "<mark>nsw</mark>" in viewer.open(f"{ROOT}/history", case=CASE, old=first, new=again).source


def test_the_provider_button_keeps_the_wanted_page(empty, new_database, new_team, document):
    provider = {"GOLDEN_CLIENT_ID": "id", "GOLDEN_CLIENT_SECRET": "secret"}  # Never asked anything here.
    with new_team(empty, new_database("sqlite"), env=provider) as team:
        for path, wanted in (
            (f"{ROOT}/runs/7?arch=gfx942", f"{ROOT}/runs/7%3Farch%3Dgfx942"),
            ("/sign-in?next=//elsewhere.example", "/"),
        ):
            page = document(httpx2.get(team.url + path, trust_env=False).text)
            assert page.link("provider") == f"/sign-in/provider?next={wanted}"
