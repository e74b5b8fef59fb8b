"""The lists and the keywords, as people paste, mistype and tap twice."""

from spamguard.envelope import Envelope
from tests.support.cli.commands import run
from tests.support.console.mail import ANN, BOB, add_settings
from tests.support.console.site import POSTMASTER

ENTRY, OWNER, PHRASE = "[name=entry]:visible >> nth=0", "#add [name=owner]", "[name=phrase]"


def opened(browse, path, login=POSTMASTER):
    page = browse(login)
    page.goto(path)
    return page


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()
    return page.inner_text(".notice")


def add(page, text, button="Block", note="", days=""):
    page.fill(ENTRY, text)
    page.fill("[name=note]", note)
    page.select_option("[name=days]", days)
    return press(page, button)


def rows(page):
    return [cell.split()[0] for cell in page.locator("td.main").all_inner_texts()]


def tap_twice(page, button):
    """The form is sent once unseen, so the page that follows answers the second tap."""
    page.get_by_role("button", name=button, exact=True).evaluate(
        "button => window.sent = [button.form.action, [...new FormData(button.form, button)]]"
    )
    url, fields = page.evaluate("sent")
    assert page.request.post(url, form=dict(fields)).ok
    return press(page, button)


def test_what_is_pasted_is_read_as_it_was_meant_and_found_as_it_was_typed(browse):
    page = opened(browse, "/lists")
    pasted = [
        "Amazon.com <deals@wave4.example>",
        '"Liu, Yang" <刘洋@例子.example>',
        "https://Bad.example/发票,",
    ]
    assert add(page, f"{pasted[0]}；{pasted[1]}\n{pasted[2]}") == (
        "Blocked for the whole site: deals@wave4.example, 刘洋@例子.example, link:bad.example/发票. "
        "A link entry covers only links in mail, not senders."
    )
    found = ["deals@wave4.example", "刘洋@例子.example", "link:bad.example/发票", "刘洋@例子.example"]
    for sought, row in zip([*pasted, "例"], found, strict=True):
        page.fill("[name=q]", sought)
        with page.expect_navigation():
            page.get_by_role("button", name="Search").click()
        assert rows(page) == [row]
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Save").wait_for()
    assert page.input_value(ENTRY) == "刘洋@例子.example"


def test_a_refusal_keeps_the_form_and_a_filter_does_not_fill_it(browse):
    page = opened(browse, f"/lists?owner={BOB}")
    assert page.input_value(OWNER) == ""
    page.fill(OWNER, ANN)
    assert "'nonsense'" in add(page, "a.example,\nnonsense", note="Why", days="7")
    kept = [page.input_value(field) for field in (ENTRY, OWNER, "[name=note]", "[name=days]")]
    assert kept == ["a.example,\nnonsense", ANN, "Why", "7"]
    page.fill(ENTRY, "a.example")
    assert press(page, "Block").startswith(f"Blocked for {ANN}: a.example (until ")
    assert page.input_value(ENTRY) == "" and "owner=bob" in page.url


def test_adding_again_and_editing_say_what_changed(browse):
    run("allow", "add", "a.example", "--note", "Why", "--expires", "2090-01-31")
    page = opened(browse, "/lists?list=allow")
    assert add(page, "a.example", "Allow").endswith("unchanged: a.example (until 2090-01-31 00:00).")
    page.get_by_role("link", name="Edit a.example").click()
    page.get_by_role("button", name="Save").wait_for()
    page.fill(ENTRY, "b.example")
    assert "left unchanged" in tap_twice(page, "Save")
    assert page.inner_text("tbody").split()[:5] == ["b.example", "Whole", "site", "Why", "2090-01-31"]
    page.get_by_role("link", name="Edit b.example").click()
    page.get_by_role("button", name="Save").wait_for()
    said = add(page, "b.example", "Save")
    assert "from “2090-01-31 00:00” to “Never”" in said and "from “Why” to “”" in said
    page.goto("/lists")
    assert add(page, "b.example").endswith("No longer allowed: b.example.")
    assert tap_twice(page, "Remove b.example") == "That is no longer on the list."
    assert not page.locator(".problem").count() and not rows(page)


def test_a_user_keeps_lists_on_a_strict_site_and_overrules_nobody(home, console, browse):
    def actions():
        envelope = Envelope("news@shop.example", (ANN, BOB))
        return [verdict.action for verdict in console.pipeline.scan(envelope, b"Subject: Hi\r\n\r\nHi")]

    add_settings(home, '[attachment.discs]\nextensions = ["iso"]\naction = "reject"\n')
    page = opened(browse, "/lists", ANN)
    assert add(page, "<News@Shop.example>") == f"Blocked for {ANN}: news@shop.example."
    assert actions() == ["tag", "accept"]
    page.goto("/lists?list=allow")
    assert add(page, "news@shop.example", "Allow").startswith(f"Allowed for {ANN}")
    assert actions() == ["accept", "accept"]
    run("block", "add", "shop.example")
    assert "The postmaster blocks mail from news@shop.example" in add(page, "news@shop.example", "Allow")
    assert actions() == ["tag", "tag"]


def test_keywords_are_pasted_refused_edited_and_removed(browse):
    page = opened(browse, f"/keywords?owner={BOB}")
    page.fill(PHRASE, "casino, poker，pill*")
    page.fill("[name=points]", "2")
    assert "'pill*'" in press(page, "Add")
    assert [page.input_value(one) for one in (PHRASE, "[name=points]", OWNER)] == [
        "casino, poker，pill*",
        "2",
        "",
    ]
    page.fill(PHRASE, "casino, poker")
    assert press(page, "Add") == "Added for the whole site: “casino” (+2), “poker” (+2)."
    page.goto("/keywords")
    page.fill(PHRASE, "Keyword,Points,Note\ncasino,3,from Bob")
    assert "“casino” (+2) is now “casino” (+3). Left out as a heading" in press(page, "Add")
    page.get_by_role("link", name="Edit poker").click()
    page.get_by_role("button", name="Save").wait_for()
    page.fill(PHRASE, "online poker")
    assert "left unchanged" in tap_twice(page, "Save")
    assert tap_twice(page, "Remove casino") == "That is no longer on the list."
    assert run("keywords", "export") == "online poker = 2\n"
