"""The dashboard in a real browser, under its own CSP."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=60_000)  # Accepting runs `rebless`, on a machine that may be busy.


def test_a_review_by_keyboard(one_team, two_causes, new_tab):
    url = one_team.check(two_causes, "--evidence", "none", code=1)["review"]["url"]
    tab = new_tab(one_team.sign_in_link("reviewer"))

    def press_to_load(*keys):
        with tab.expect_navigation():
            for key in keys:
                tab.keyboard.press(key)

    press_to_load("j", "o")
    assert tab.url == url
    first, second = tab.get_by_role("article").all()
    tab.keyboard.press("?")
    expect(tab.get_by_role("dialog", name="Keys")).to_be_visible()
    tab.keyboard.press("Escape")
    for key, item in (("j", first), ("j", second), ("k", first), ("a", first.get_by_role("textbox"))):
        tab.keyboard.press(key)
        expect(item).to_be_focused()
    tab.keyboard.press("Escape")
    expect(first).to_be_focused()

    press_to_load("a", "Enter")
    expect(first).to_contain_text("reviewer approved 8 changes")
    expect(first).to_be_focused()

    # Enter rejects only once there is a comment, whose letters are no commands.
    for key in ("j", "r", "Enter"):
        tab.keyboard.press(key)
    tab.keyboard.type("a jarring ask")
    press_to_load("Enter")
    expect(second).to_contain_text(re.compile(r"rejected 4 changes.*a jarring ask", re.S))

    press_to_load("o")
    press_to_load("s")
    expect(tab.get_by_role("table", name="Old and new side by side")).to_be_visible()
    press_to_load("n")
    expect(tab.get_by_role("heading", name="alpha/gfx1151/plain/n=2")).to_be_visible()
    press_to_load("m")
    expect(tab.locator("#diff")).to_contain_text(re.compile("not compiled|Not verified"))
    press_to_load("k")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("nsw dropped")
    assert "view=split" in tab.url


def test_filters_and_context_with_and_without_scripts(one_team, project, new_tab):
    padding = "".join(f"  store i32 {n}, ptr addrspace(1) %out\n" for n in range(1000, 1060))
    project.edit("compiler.py", "  ret void", f"{padding}  ret void")
    project.bless()
    project.commit("Start")
    project.git("checkout", "-q", "-b", "topic")
    project.edit("compiler.py", "add nsw", "add")
    project.commit("Drop the nsw")
    url = one_team.check(project, code=1)["review"]["url"]

    for scripts, case in ((True, "beta/gfx942/plain/n=1"), (False, "beta/gfx942/plain/n=2")):
        narrow = {"width": 390, "height": 800}
        tab = new_tab(one_team.sign_in_link("reviewer"), java_script_enabled=scripts, viewport=narrow)
        tab.goto(url)
        tab.get_by_role("link", name="beta/gfx942/plain: 2 changed").click()
        tab.get_by_role("link", name="add: nsw dropped").click()
        expect(tab.get_by_role("checkbox", name="beta/gfx942")).to_have_count(2)
        expect(tab.get_by_role("checkbox", name="alpha")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth") == narrow["width"]

        lines = tab.locator("#lines")
        expect(lines).not_to_contain_text("1010")
        tab.wait_for_load_state()
        tab.evaluate("window.stayed = true")
        tab.get_by_role("link", name="Expand down").click()
        expect(lines).to_contain_text("1010")
        expect(lines).not_to_contain_text("1059")
        tab.get_by_role("link", name="Expand all").click()
        expect(lines).to_contain_text("1059")
        assert bool(tab.evaluate("window.stayed")) == scripts

        tab.get_by_role("checkbox", name=case).check()
        tab.keyboard.press("Enter")  # Decides nothing.
        tab.get_by_role("button", name="Approve ticked cases").click()
        expect(tab.locator("#cases").get_by_role("row", name=case)).to_contain_text("Approved")
        assert "arch=gfx942" in tab.url

    assert one_team.api("viewer", "GET", "/runs").json()[0]["pending"] == 6
    log = one_team.api("viewer", "GET", "/audit").json()
    assert [entry["action"] for entry in log].count("approve") == 2


def test_accepting_on_a_laptop_writes_the_pins(blessed, serving, new_tab):
    with serving(blessed) as server:
        tab = new_tab(server.link, color_scheme="dark")
        expect(tab.get_by_role("heading", name="No drift to review")).to_be_visible()
        blessed.edit("compiler.py", "add nsw", "add")
        blessed.check(code=1)
        before = blessed.goldens()

        def accept():
            tab.get_by_role("textbox", name="Reason").fill("Wrapping is intended")
            tab.get_by_role("button", name="Accept all 8 changes").click(timeout=60_000)

        tab.reload()
        blessed.write("families/broken.py", "import missing_module\n")
        accept()
        expect(tab.get_by_role("article")).to_contain_text(re.compile("refused.*missing_module", re.S))
        assert blessed.goldens() == before

        (blessed.root / "families/broken.py").unlink()
        accept()
        expect(tab.get_by_role("article")).to_contain_text("8 changes pinned")
        blessed.check(code=0)
        assert any(b"Wrapping is intended" in record for record in blessed.goldens("blessings/*").values())

        tab.goto(server.url)
        tab.get_by_role("link", name="See what is pinned").click()
        tab.get_by_role("link", name="alpha/gfx942/plain").click()
        tab.get_by_role("link", name="n=1").click()
        expect(tab.get_by_role("region", name="Blessings")).to_contain_text("Wrapping is intended")
        expect(tab.locator("#lines mark")).to_have_text("nsw")
        tab.close()  # Before the server stops: Chromium asks for the icon after the page has loaded.


def test_the_report_is_styled_and_asks_for_nothing(two_causes, new_tab, tmp_path):
    two_causes.check("--html", str(report := tmp_path / "report.html"), code=1)
    tab, asked = new_tab("about:blank"), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(report.as_uri())
    expect(tab.get_by_role("heading", level=1)).to_have_text("8 of 8 cases drifted, from 2 causes")
    expect(tab.locator("mark").first).to_have_css("font-weight", "700")
    expect(tab.get_by_role("article").last).to_contain_text("other cause")
    assert asked == [report.as_uri()]
