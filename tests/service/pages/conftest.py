"""The dashboard as a browser without scripts sees it, and Chromium."""

import re
import shutil
from html import unescape
from html.parser import HTMLParser

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


class Document(HTMLParser):
    """A page's words, links, elements and forms."""

    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.forms, self._form = source, [], {}, None
        self.feed(source)
        self.words = " ".join(unescape(re.sub(r"<[^>]*>", "", source)).split())
        self.links = [attributes["href"] for tag, attributes in self.elements if tag == "a"]

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.elements.append((tag, attributes))
        if tag == "form" and attributes.get("method") == "post":
            self._form = {}
            self.forms[attributes.get("id") or attributes["action"]] = attributes["action"], self._form
        elif tag == "input" and attributes.get("type") == "hidden" and self._form is not None:
            self._form.setdefault(attributes["name"], []).append(attributes["value"])

    def handle_endtag(self, tag):
        self._form = None if tag == "form" else self._form

    def link(self, part):
        return next(link for link in self.links if part in link)


class Visitor:
    def __init__(self, client):
        self.client = client

    def open(self, path, status=200, **query):
        return self._read(self.client.get(path, params=query or None), status)

    def submit(self, page, form, status=200, **fields):
        action, hidden = page.forms[form]
        return self._read(self.client.post(action, data=hidden | fields), status)

    def _read(self, answer, status):
        assert answer.status_code == status, answer.text
        return Document(answer.text)


@pytest.fixture
def document():
    return Document


@pytest.fixture
def visit():
    """`visit(team, name)` signs that person in."""
    clients = []

    def signed_in(team, name):
        clients.append(team.browser(name))
        return Visitor(clients[-1])

    yield signed_in
    for client in clients:
        client.close()


@pytest.fixture
def one_team(shared_team):
    """On SQLite only, for what no query decides."""
    with shared_team("sqlite").lent() as lent:
        yield lent


@pytest.fixture
def two_causes(branch):
    """All 8 cases lose an `nsw`, and the 4 of gfx1151 also multiply by 5."""
    branch.edit("compiler.py", "%sum, 3", "%sum, {5 if arch == 'gfx1151' else 3}")
    branch.commit("Multiply by five")
    return branch


@pytest.fixture(scope="module")
def chromium():
    """The headless shell comes first, since it has no browser interface to start for each tab."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def new_tab(chromium):
    """Anything that the console reports, such as a breach of the CSP, fails the test."""
    contexts, complaints = [], []

    def opened(url, **options):
        contexts.append(chromium.new_context(**options))
        tab = contexts[-1].new_page()
        tab.on("console", lambda message: complaints.append(f"{message.text} at {message.location}"))
        tab.on("pageerror", lambda error: complaints.append(str(error)))
        tab.goto(url)
        if tab.locator("#sign-in").count():  # A team's link asks before it is used up.
            with tab.expect_navigation():
                tab.get_by_role("button", name="Sign in as").click()
        return tab

    yield opened
    for context in contexts:
        context.close()
    assert complaints == []
