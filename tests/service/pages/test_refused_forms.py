"""A refused form says why, keeps what was typed, and changes nothing."""


def test_a_comment_outlives_the_end_of_its_session(one_team, branch, new_tab):
    url = one_team.check(branch, "--evidence", "none", code=1)["review"]["url"]
    signed_in = new_tab(one_team.sign_in_link("reviewer"))
    tab = signed_in.context.new_page()  # With no watch on its console, which reports the 401.
    tab.goto(f"{url}?arch=gfx942")
    tab.get_by_role("textbox", name="Comment").fill("It may <wrap>")
    tab.context.clear_cookies()
    tab.get_by_role("button", name="Reject").click()
    assert tab.get_by_label("not recorded").input_value() == "It may <wrap>"

    signed_in.goto(one_team.sign_in_link("reviewer"))
    with signed_in.expect_navigation():
        signed_in.get_by_role("button", name="Sign in as").click()
    with tab.expect_navigation():
        tab.get_by_role("link", name="the page you wanted").click()
    assert tab.url.startswith(f"{url}?arch=gfx942")
    tab.get_by_role("button", name="Reject").click()
    tab.get_by_role("button", name="Revoke reviewer's rejection").wait_for()
    assert "It may <wrap>" in tab.inner_text("main")


def test_adding_a_member_again_changes_no_role(one_team, visit):
    admin = visit(one_team, "admin")
    access, form = admin.open("/p/compiler/access"), "/p/compiler/members"
    assert "has the role reviewer" in admin.submit(access, form, 422, account="second", role="viewer").words
    assert one_team.api("second", "GET", "/runs").status_code == 200
    admin.submit(access, form, account="second", was="reviewer", role="viewer")
    assert "last admin" in admin.submit(access, form, 422, account="admin", was="admin", role="viewer").words
