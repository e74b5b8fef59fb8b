"""The page keeps the same keywords as `spamguard keywords` does."""

import pytest

from tests.support.cli.commands import run
from tests.support.console.site import POSTMASTER, html, running, text


def test_keywords_are_found_by_text_and_by_owner(any_home):
    with running(any_home) as console:
        client = console.client(POSTMASTER)
        client.submit("/keywords/add", phrase="代开发票", points="3")
        client.submit("/keywords/add", phrase="<b>Ärger</b>", points="1", owner="example.com")
        assert text(client.get("/keywords?q=发票"), "td.main") == "代开发票"
        assert text(client.get("/keywords?owner=site"), "td.main") == "代开发票"
        response = client.get("/keywords?q=ÄRGER&owner=Example.com")
        assert text(response, "td.main") == "<b>Ärger</b>"
        assert not html(response).css("main b")


@pytest.mark.parametrize(
    ("phrase", "points", "advice"),
    [
        ("", "1", "is a short phrase"),
        ("pills", "nan", "not a number"),
        ("a = b", "1", "not a number"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(console, phrase, points, advice):
    response = console.client(POSTMASTER).submit(
        "/keywords/add", phrase=phrase, points=points, back="/keywords"
    )
    assert advice in text(response, ".notice.problem")
    assert run("keywords", "export") == ""


def test_a_user_changes_no_keywords(console):
    run("keywords", "add", "pills")
    client = console.client("ann@example.com")
    assert client.submit("/keywords/add", phrase="invoice", points="5").status_code == 403
    assert client.submit("/keywords/remove", pattern=" pills ", owner="site").status_code == 403
    assert run("keywords", "export") == "pills = 1\n"
