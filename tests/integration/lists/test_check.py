"""Which entry decides, and what it does to the verdict."""

import time

import pytest

from spamguard.checks.lists import store as lists
from spamguard.message.addresses import MAX_AUTHORS, MAX_FROM_CHARACTERS
from spamguard.message.found_links import MAX_LINKS, MAX_SURPLUS_LINKS
from spamguard.site import connect
from spamguard.verdict import Action, Tier
from tests.support.cli.commands import run
from tests.support.lists.mail import ANN, BOB, configure, found, verdict

pytestmark = pytest.mark.both_engines

PAT = "pat@else.example"


@pytest.mark.parametrize(
    ("settings", "action", "score"),
    [
        ("", Action.TAG, 100),
        ("quarantine_at = 9", Action.QUARANTINE, 100),
        ("reject_at = 500", Action.REJECT, 500),
    ],
)
def test_a_block_does_the_most_that_the_policy_allows(settings, action, score):
    configure(f"[policy]\n{settings}")
    run("block", "add", PAT)
    result = verdict()
    assert (result.action, result.score, result.decided_by) == (action, score, Tier.LISTS)


def test_either_sender_can_be_blocked_and_a_domain_covers_its_subdomains():
    run("block", "add", "bücher.example", "eve@else.example", "*.zip")
    for address in ("a@mx.BÜCHER.example", "a@xn--bcher-kva.example.", "Eve+x@else.example", "a@b.zip"):
        assert found(sender=address) == found(author=f"A <{address}>") == "BLOCKED_SENDER"
    assert not found(sender="a@nichtbücher.example", author=f'"eve@else.example" <{PAT}>')


def test_a_wildcard_matches_the_whole_address_and_is_narrower_than_its_domain():
    run("block", "add", "news-*@shop.example", "*@wave?.example")
    for address in ("News-7@shop.example", "news-@shop.example", "a@wave4.example"):
        assert found(sender=address) == found(author=f"A <{address}>") == "BLOCKED_SENDER"
    for address in ("my-news-7@shop.example", "news-7@shop.example.cn", "a@wave44.example"):
        assert not found(author=address)
    run("allow", "add", "shop.example", "news-1*@shop.example")
    assert found(author="news-7@shop.example") == "BLOCKED_SENDER"
    assert verdict(author="news-12@shop.example").score == -2  # It is not proven.
    run("block", "remove", "wave?.example")
    assert not found(author="a@wave4.example")


def test_the_most_specific_owner_wins_before_the_most_specific_entry():
    configure(f'[group.sales]\nmembers = ["{ANN}"]')
    run("block", "add", PAT)
    run("allow", "add", "--domain", "example.com", "else.example")
    assert (found(), found(to="cy@other.example")) == ("ALLOWED_SENDER", "BLOCKED_SENDER")
    run("block", "add", "--group", "sales", "else.example")
    assert (found(), found(to=BOB)) == ("BLOCKED_SENDER", "ALLOWED_SENDER")
    run("allow", "add", "--user", "Ann+x@example.com", "*.example")
    assert found() == "BLOCKED_SENDER"
    configure(f'[group.sales]\nmembers = ["{ANN}"]\n[console]\nusers_overrule = true')
    assert found() == "ALLOWED_SENDER"


def test_where_groups_disagree_the_lenient_one_wins():
    configure(f'[group.a]\nmembers = ["{ANN}"]\n[group.b]\nmembers = ["{ANN}"]')
    run("block", "add", "--group", "a", PAT)
    run("allow", "add", "--group", "b", PAT)
    assert found() == "ALLOWED_SENDER"


def test_an_allowed_sender_earns_one_small_bonus_and_lifts_only_its_own_block():
    run("block", "add", "else.example", "bad.example", "192.0.2.0/24", "link:bad.example")
    run("allow", "add", PAT, "fine.example")
    assert verdict(sender="a@fine.example").score == verdict(sender="bounces@else.example").score == -2
    assert found(sender="a@bad.example") == "BLOCKED_SENDER"
    assert found(client="192.0.2.1") == "BLOCKED_CLIENT"
    assert found(link="http://bad.example") == "BLOCKED_LINK"


def test_the_narrowest_network_decides():
    run("block", "add", "192.0.2.0/24", "2001:db8::/32")
    run("allow", "add", "192.0.2.8/29", "2001:db8:1::/48")
    assert {found(client=ip) for ip in ("192.0.2.7", "::ffff:192.0.2.16", "2001:DB8::1")} == {
        "BLOCKED_CLIENT"
    }
    assert {found(client=ip) for ip in ("192.0.2.15", "2001:db8:1::1")} == {"ALLOWED_CLIENT"}
    assert {found(client=ip) for ip in ("192.0.3.1", "", "unknown")} == {""}


def test_an_allowed_network_settles_unless_a_block_is_more_specific():
    run("allow", "add", "192.0.2.0/24")
    run("block", "add", "else.example", "eve@else.example")
    run("block", "add", "--user", BOB, "else.example")
    result = verdict(client="192.0.2.1")
    assert (result.action, result.decided_by) == (Action.ACCEPT, Tier.LISTS)
    assert found(client="192.0.2.1", to=BOB) == "BLOCKED_SENDER"
    assert found(client="192.0.2.1", author="eve@else.example") == "BLOCKED_SENDER"


def test_links_are_read_as_a_browser_reads_them():
    run("block", "add", "link:bücher.example", "https://files.example/bad")
    for link in (
        "HTTP://good.example@WWW.B%C3%9Ccher.example.:8080/x",
        "https:\\\\xn--bcher-kva.example\\x",
        "//bücher。example",
        "WWW.Bücher.example",
        "http://files.example:80/a/../%62ad/more?x#y",
    ):
        assert found(link=link) == "BLOCKED_LINK", link
    for link in (
        "http://bücher.example@good.example/",
        "http://good.example/bücher.example",
        "http://files.example/badge",
        "mailto:a@bücher.example",
    ):
        assert not found(link=link), link


def test_an_allowed_link_earns_nothing_and_exempts_only_itself():
    run("block", "add", "link:files.example")
    run("allow", "add", "files.example/ours")
    assert not found(link="http://files.example/ours/1")
    assert found(link='http://files.example/ours"><a href="http://files.example/x') == "BLOCKED_LINK"


def test_an_expired_entry_gives_way_to_the_next(home, monkeypatch):
    run("block", "add", "else.example")
    run("allow", "add", "--expires", "1h", PAT)
    assert found() == "ALLOWED_SENDER"
    later = time.time() + 3602
    monkeypatch.setattr(time, "time", lambda: later)
    assert found() == "BLOCKED_SENDER"
    assert not run("allow", "list")
    with connect(home) as connection:
        assert lists.STORE.upkeep["Lists"](connection, None) == "1 expired"


@pytest.mark.parametrize(
    "author",
    [
        "(a) eve@bad.example (b)",
        "Eve <eve@bad.example>, Pat <pat@else.example>",
        "Eve <eve@bad.example> pat@else.example",
        "Eve <eve@bad.example> <>",
        "Eve :( <eve@bad.example> (a)",
        "Eve <eve @ bad . example(a)>",
        "Eve <@route.example:eve@bad.example>",
        "eve@bad.example =?utf-8?q?=3Cpat@else.example=3E?=",
        "=?utf-8?q?=0A=0A=0A=0A=0A?= <eve@bad.example>",
    ],
)
def test_an_odd_from_field_is_no_way_round_a_block(author):
    run("block", "add", "eve@bad.example")
    assert found(author=author) == "BLOCKED_SENDER"


@pytest.mark.parametrize("name", ["=3Ceve@bad.example=3E=0A", "eve@bad.example=2C"])
def test_an_encoded_name_is_never_the_sender(name):
    run("block", "add", "eve@bad.example")
    assert not found(author=f"=?utf-8?q?{name}?= <{PAT}>")


def test_a_block_sees_the_target_of_a_wrapper():
    run("block", "add", "link:bad.example")
    for wrapper in ("https://www.google.com/url?q=", "https://nam02.safelinks.protection.outlook.com/?url="):
        assert found(link=wrapper + "http%3A%2F%2Fwin.bad.example%2F") == "BLOCKED_LINK"


def among_links(link, others):
    padding = [f"http://{number}.example/" for number in range(others)]
    return '"></a><a href="'.join([*padding[:-MAX_LINKS], link, *padding[-MAX_LINKS:]])


def test_a_block_holds_among_any_number_of_links():
    run("block", "add", "--user", ANN, "link:bad.example")
    assert found(link=among_links("http://bad.example/", 900)) == "BLOCKED_LINK"
    assert not found(link=among_links("http://good.example/", 900))
    too_many = among_links("http://bad.example/", MAX_SURPLUS_LINKS + 3 * MAX_LINKS)
    assert "BLOCKED_LINK" in found(link=too_many) and "BLOCKED_LINK" not in found(link=too_many, to=BOB)


def test_a_block_holds_among_any_number_of_authors():
    run("block", "add", "--user", ANN, "bad.example")
    name = "x" * MAX_FROM_CHARACTERS
    for author in (
        f"<x@bad.example> <{PAT}>",
        f"{PAT}, " * 20 + "x@bad.example",
        f"{PAT}, " * MAX_AUTHORS + "x@bad.example",
        f"{name} <x@bad.example>, {name} <{PAT}>",
    ):
        assert (found(author=author), found(author=author, to=BOB)) == ("BLOCKED_SENDER", "")
    assert not found(author=f"{PAT}, " * 20)
