"""What holds for every route, whoever adds one."""

import re

import pytest
from ada_url import URL  # It parses as browsers do.
from hypothesis import given
from hypothesis import strategies as st

from spamguard.console import app
from spamguard.console.request import MAX_FORM_BYTES, own_path
from spamguard.console.routing import Who, action, page
from spamguard.errors import UserError
from spamguard.site import connect
from tests.support.console.site import POSTMASTER, html, running, text

ANN = "ann@example.com"


def routes(method):
    return [(re.sub(r"{.*?}", "1", r.path), r.who) for r in app.ROUTES if r.method == method]


def test_only_the_way_in_is_public():
    assert {route.path for route in app.ROUTES if route.who is Who.PUBLIC} == {"/login", "/link", "/language"}


@pytest.mark.parametrize("login", [None, ANN, POSTMASTER])
def test_a_route_turns_away_those_it_is_not_for(console, login):
    client = console.client(login, follow_redirects=False)
    for method, send in (("GET", client.get), ("POST", client.submit)):
        for path, who in routes(method):
            if not who.admits(login):
                answer = send(path)
                turned = answer.status_code, answer.headers.get("location", "")[:6]
                assert turned == ((303, "/login") if login is None else (403, "")), path


@pytest.mark.parametrize("login", [ANN, POSTMASTER])
def test_no_action_runs_without_the_token_of_this_session(console, login):
    client = console.client(login)
    anothers = html(console.client("eve@example.com").get("/")).css_first("[name=csrf]").attrs["value"]
    foreign = console.client(login, headers={"Sec-Fetch-Site": "same-site"})
    for path, _ in routes("POST"):
        answers = [client.post(path), client.submit(path, csrf=anothers), client.submit(path, csrf="é")]
        assert {answer.status_code for answer in (*answers, foreign.submit(path))} == {403}, path


@pytest.mark.parametrize("login", [ANN, POSTMASTER])
def test_a_get_changes_nothing_and_no_page_has_a_script_or_a_style(console, trained_home, login):
    client = console.client(login)
    with connect(trained_home) as connection:
        before = connection.execute("PRAGMA data_version").fetchall()
        for path, _ in routes("GET") + routes("POST"):
            answer = client.get(path)
            assert answer.status_code < 500, path
            assert answer.headers["content-security-policy"].startswith("default-src 'none';")
            assert (answer.headers["referrer-policy"], answer.headers["cache-control"]) == (
                "no-referrer",
                "no-store",
            )
            assert not html(answer).css("script, style, [style], [src]"), path
        assert connection.execute("PRAGMA data_version").fetchall() == before


def test_the_navigation_is_what_each_may_see(console):
    menus = [text(console.client(login).get("/"), ".top nav").split() for login in (None, ANN, POSTMASTER)]
    assert (menus[0], menus[1][0], menus[2][0]) == ([], "History", "Overview")


@pytest.fixture
def client(home, monkeypatch):
    """Of a console with a few routes that misbehave."""

    def refuse(request):
        raise UserError(f"<b>{request.form.get('text', 'no')}</b>")

    extra = [
        page("/refuse", refuse, Who.USERS),
        action("/refuse", refuse, Who.USERS),
        action("/upload", refuse, Who.USERS, max_bytes=4 * MAX_FORM_BYTES),
        page("/fault", lambda request: 1 / 0, Who.USERS),
    ]
    monkeypatch.setattr(app, "ROUTES", app.ROUTES + extra)
    with running(home) as console:
        yield console.client(ANN)


def test_a_refusal_is_shown_once_as_text_on_the_page_of_the_form(client):
    answer = client.submit("/refuse", text="发票\0; a=b", back="/nowhere?x=1")
    assert (answer.url.raw_path, text(answer, ".notice")) == (b"/nowhere?x=1", "<b>发票\ufffd; a=b</b>")
    assert text(client.get("/nowhere"), ".notice") == ""
    assert text(client.submit("/refuse", text="😀" * 2000, back="/nowhere"), ".notice").startswith("<b>😀")
    assert "<b>no</b>" in text(client.get("/refuse"))


def test_a_planted_notice_is_not_shown(client):
    client.cookies["spamguard-notice"] = "00.0Call%20this%20number"
    assert text(client.get("/nowhere"), ".notice") == ""


def test_forms_are_bounded(client):
    large = "x" * 2 * MAX_FORM_BYTES
    assert client.submit("/refuse", text=large).status_code in (400, 413)
    assert client.submit("/upload", files={"file": large}).status_code == 200
    assert client.submit("/upload", files={"file": large * 3}).status_code == 413
    broken = client.post(
        "/refuse", content=b"junk", headers={"Content-Type": "multipart/form-data; boundary=x"}
    )
    assert broken.status_code == 400
    client.submit("/logout")
    assert client.submit("/upload", files={"file": large * 3}).url.path == "/login"  # Before it is read.


def test_a_fault_of_ours_shows_no_detail(client):
    answer = client.get("/fault")
    assert (answer.status_code, text(answer, "h1")) == (500, "Something went wrong")
    assert "division" not in answer.text
    assert "content-security-policy" in answer.headers


@given(st.text("/\\\t\n .:@a?#"))
def test_a_way_back_never_leaves_the_site(url):
    assert URL(own_path(url), base="https://spam.example.com/").origin == "https://spam.example.com"
