"""The pages change the same lists as the commands do, and a user reaches only their own."""

import time

import pytest

from spamguard.checks.lists import store as lists
from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import OwnedEntry
from spamguard.checks.reputation import store as reputation
from spamguard.console.pages import lists as pages
from spamguard.db.database import writing
from spamguard.site import connect
from tests.support.cli.commands import run
from tests.support.console.site import POSTMASTER, html, running, text

ANN, BOB = "ann@example.com", "bob@example.com"


def stored(home, blocks=True):
    with connect(home) as connection:
        return [(item.owner, item.entry.text) for item in lists.in_force(connection, blocks)]


def put(home, *listings):
    with connect(home) as connection, writing(connection):
        lists.put(connection, listings, blocks=True)


def shown(response):
    return text(response, "td.main").split()


@pytest.mark.parametrize(
    ("typed", "owner"),
    [
        ("", "site"),
        (" Ann+x@Example.com ", f"user:{ANN}"),
        ("user:ann", "user:ann"),
        ("@例子.example", "domain:xn--fsqu00a.example"),
        ("sales", "group:sales"),
        ("Group: sales", "group:sales"),
    ],
)
def test_the_postmaster_adds_for_any_owner(home, console, typed, owner):
    home.settings.write_text(f'[group.sales]\nmembers = ["{ANN}"]\n')
    console.client(POSTMASTER).submit("/lists/allow/add", entry="a.example  192.0.2.1", owner=typed)
    assert stored(home, blocks=False) == [(owner, "192.0.2.1/32"), (owner, "a.example")]


def test_an_entry_moves_between_the_lists_with_its_note_and_expiry(any_home):
    with running(any_home) as console:
        client, note = console.client(ANN), "<script>alert(1)</script>"
        client.submit("/lists/allow/add", entry="a.example")
        response = client.submit("/lists/block/add", entry="a.example", note=note, days="7", back="/lists")
        assert note in text(response, "tbody")
        assert not html(response).css("script")
        assert stored(any_home, blocks=False) == []
        with connect(any_home) as connection:
            (listing,) = lists.in_force(connection, blocks=True)
        assert listing.expires_at == pytest.approx(time.time() + 7 * 86_400, abs=600)


def test_a_user_can_neither_see_nor_change_other_owners_entries(any_home):
    owners = ["domain:example.com", "site", f"user:{BOB}"]
    put(any_home, *(OwnedEntry(owner, parse_entry("secret.example")) for owner in owners))
    with running(any_home) as console:
        client = console.client(ANN)
        for owner in [*owners, BOB, ""]:
            for name in ("block", "automatic"):
                assert (
                    "secret.example" not in client.get("/lists", params={"owner": owner, "list": name}).text
                )
            refusal = client.submit("/lists/block/remove", entry="secret.example", owner=owner, back="/lists")
            assert text(refusal, ".notice") == "That is no longer on the list."
            client.submit("/lists/allow/add", entry="own.example", owner=owner)
        assert stored(any_home) == [(owner, "secret.example") for owner in owners]
        assert stored(any_home, blocks=False) == [(f"user:{ANN}", "own.example")]


@pytest.mark.parametrize(
    ("fields", "english", "chinese"),
    [
        ({"entry": "good.example nonsense"}, "'nonsense' is not a domain", "'nonsense' 不是域名"),
        ({"entry": " "}, "Write an entry like", "请按以下格式"),
        ({"owner": "slaes"}, "There is no group 'slaes'", "不存在用户组 'slaes'"),
        ({"note": "x" * 501}, "at most 500", "备注最多 500"),
        ({"entry": " ".join(f"{n}.example" for n in range(501))}, "up to 500 entries", "最多填写 500"),
        ({"days": "-1"}, "Choose when", "到期时间"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(home, console, fields, english, chinese):
    for language, advice in (("en", english), ("zh", chinese)):
        client = console.client(POSTMASTER, headers={"Accept-Language": language})
        response = client.submit("/lists/block/add", back="/lists", **{"entry": "good.example"} | fields)
        assert advice in text(response, ".notice.problem")
    assert stored(home) == []


def test_a_users_lists_are_bounded(home, console, monkeypatch):
    monkeypatch.setattr(pages, "MAX_OWN_ENTRIES", 2)
    client = console.client(ANN)
    client.submit("/lists/block/add", entry="a.example")
    refusal = client.submit("/lists/allow/add", entry="b.example c.example", back="/lists")
    assert "up to 2 entries" in text(refusal, ".notice")
    assert stored(home, blocks=False) == []
    console.client(POSTMASTER).submit("/lists/block/add", entry="b.example c.example", owner=ANN)
    client.submit("/lists/allow/add", entry="c.example")  # Moving one takes no more room.
    assert stored(home, blocks=False) == [(f"user:{ANN}", "c.example")]


def test_search_and_paging(any_home):
    names = [f"host{number:03}.example" for number in range(120)]
    put(
        any_home,
        *(OwnedEntry("site", parse_entry(name)) for name in names),
        OwnedEntry("site", parse_entry("host-expired.example"), expires_at=1),
        OwnedEntry("group:gone", parse_entry("a_b.example"), note="100% Junk! 垃圾"),
    )
    with running(any_home) as console:
        client = console.client(POSTMASTER)
        pages = [client.get("/lists?q=HOST")]
        while link := html(pages[-1]).css_first("[rel=next]"):
            pages.append(client.get(link.attributes["href"]))
        assert [name for page in pages for name in shown(page)] == names
        assert text(client.get("/lists?q=host&page=999999999999999999"), ".paging span") == "101–120 of 120"
        for query in ({"q": "_"}, {"q": "%"}, {"q": "junk!"}, {"q": "垃圾"}, {"owner": "group:gone"}):
            assert shown(client.get("/lists", params=query)) == ["a_b.example"]
        client.submit("/lists/block/remove", entry="a_b.example", owner="group:gone")
        assert text(client.get("/lists?q=_"), ".empty") == "Nothing matches"


def test_only_the_postmaster_sees_and_pardons_an_automatic_listing(home, console):
    with connect(home) as connection, writing(connection):
        standing, site = reputation.RecordState.LISTED_HOST, reputation.site_id("spam.test")
        reputation.put(
            connection, [reputation.TrackRecord(1, standing, 0, site, 0, 0, 2**33, host="a.spam.test")]
        )
    console.client(ANN).submit("/lists/block/remove", entry="link:a.spam.test", owner="site")
    client = console.client(POSTMASTER)
    assert shown(client.get("/lists?list=automatic")) == ["link:a.spam.test"]
    client.submit("/lists/block/remove", entry="link:a.spam.test", owner="site")
    assert "spam.test" not in run("block", "list")


def test_a_long_answer_is_not_cut_short(console):
    names = [f"host{number}.example" for number in range(60)]
    response = console.client(ANN).submit("/lists/block/add", entry=" ".join(names), back="/lists")
    assert text(response, ".notice.done").endswith("host59.example.") and not text(response, "textarea")


def test_a_user_edits_only_their_own_rows(home, console):
    put(home, OwnedEntry("site", parse_entry("a.example"), note="secret"))
    client = console.client(ANN)
    assert "secret" not in client.get("/lists?edit=a.example&of=site").text
    client.submit("/lists/block/edit", edit="a.example", of="site", entry="b.example", back="/lists")
    assert stored(home) == [("site", "a.example")]
