"""The [attachment] tables: what they match, whose they are, and how one lifts another."""

import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.errors import UserError
from spamguard.site import load_settings
from tests.programs import spamguard, wait_until
from tests.support.attachments.samples import PDF, PROGRAM, carrying, mail, part, policy_hit, verdicts, zipped
from tests.support.smtp.peers import Client, Hop

OWNERS = """
[group.dev]
members = ["dev@example.com"]

[attachment.images]
extensions = ["iso"]
action = "reject"

[attachment.developers]
group = "dev"
lifts = ["programs", "images"]

[attachment.bob]
user = "Bob@Example.com"
kinds = ["programs"]
lifts = ["programs"]
points = 2

[attachment.strict]
domain = "bank.example"
kinds = ["programs"]
action = "quarantine"
"""
RECIPIENTS = ("ann@example.com", "dev@example.com", "bob+x@example.com", "cy@bank.example")


@pytest.mark.parametrize(
    ("line", "name", "content", "is_hit"),
    [
        ('names = ["Invoice*.HTM?"]', "invoice 7.html", b"x", True),
        ('names = ["invoice*"]', "my invoice.txt", b"x", False),
        ('names = ["[1].txt"]', "[1].txt", b"x", True),
        ('names = ["发票*"]', "a.zip", zipped("docs/发票1.doc"), True),
        (f'names = ["{"*a" * 40}b"]', "a" * 250, b"x", False),
        ('extensions = ["ISO", ".img"]', "a.img.", b"x", True),
        ('extensions = ["*.tar.gz"]', "a.tar.gz", b"x", True),
        ('extensions = ["iso"]', "paradiso", b"x", False),
        ('extensions = ["xml"]', "a.docx", zipped("[Content_Types].xml"), False),
        ('types = ["application/pdf"]', "a.txt", PDF, True),
        ('types = ["application/pdf"]', "a.pdf", b"text", False),
        ('types = ["*/x-ole-storage"]', "a", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), True),
        ('types = ["image/*"]', "a", b"GIF89a\1\0\1\0\0\0\0", True),
        ('types = ["application/zip"]', "a.dat", zipped("a.txt"), True),
        ('types = ["application/zip"]', "a.kmz", zipped("doc.kml"), False),
    ],
    ids=range(15),
)
def test_matching(line, name, content, is_hit):
    hit = policy_hit(mail(name, content), f"[attachment.own]\npoints = 1\n{line}")
    assert hit == ("own" if is_hit else None)


@given(st.text("ab*?[]!-", min_size=1, max_size=5), st.text("ab[]!-", min_size=1, max_size=5))
def test_only_two_characters_are_wild(pattern, name):
    expected = re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name)
    assert bool(policy_hit(mail(name), f'[attachment.own]\npoints = 1\nnames = ["{pattern}"]')) == bool(
        expected
    )


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("a.exe", "tag accept accept quarantine"),
        ("a.iso", "reject accept reject reject"),
        ("a.pdf.exe", "tag tag tag tag"),
    ],
)
def test_each_owner_has_their_own(name, actions):
    assert [verdict.action for verdict in verdicts(mail(name), OWNERS, *RECIPIENTS)] == actions.split()


def test_lifting_for_one_file_leaves_the_others():
    settings = '[attachment.ours]\nnames = ["update-*.exe"]\nlifts = ["programs"]'
    ours, other = part(PROGRAM, "filename=update-7.exe"), part(PROGRAM, "filename=b.exe")
    assert policy_hit(carrying(ours), settings) is None
    assert policy_hit(carrying(ours, other), settings) == "programs"


@pytest.mark.parametrize(("policies", "score"), [(1, 4), (2, 8), (3, 10)])
def test_points_count_once_for_a_policy_and_are_bounded(policies, score):
    settings = "".join(f'[attachment.p{n}]\nnames = ["*"]\npoints = 4\n' for n in range(policies))
    assert verdicts(mail("a.zip", zipped("a", "b")), settings)[0].score == score


@pytest.mark.parametrize(("key", "policy"), [("from", None), ("until", "programs")])
def test_a_policy_holds_while_its_window_is_open(key, policy):
    settings = (
        f'[window.w]\nzone = "UTC"\n{key} = 2001-01-01\n[attachment.a]\nlifts = ["programs"]\nduring = "w"'
    )
    assert policy_hit(mail("a.exe"), settings) == policy


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ('a = {names = ["a"]}', "does nothing"),
        ("a = {points = 1}", "names no files"),
        ('a = {names = ["a"], points = 1, action = "tag"}', "keep one"),
        ('a = {extensions = ["exe, scr"], points = 1}', "is not an extension"),
        ('a = {types = ["pdf"], points = 1}', "is not a content type"),
        ('a = {kinds = ["virus"], points = 1}', "choose from disguised"),
        ('a = {lifts = ["program"]}', "cannot lift 'program'"),
        ('a = {lifts = ["b"]}\nb = {user = "bob", lifts = ["scripts"]}', "does not inherit"),
        ('a = {lifts = ["scripts"], group = "dev"}', "unknown group"),
        ('programs = {names = ["a"], points = 1}', "is a default policy"),
    ],
)
def test_mistakes_are_named(home, table, advice):
    home.settings.write_text(f"[attachment]\n{table}")
    with pytest.raises(UserError, match=rf"\[attachment\..*{advice}"):
        load_settings(home, None)


def test_through_the_relay(home):
    home.settings.write_text(OWNERS)

    def send(raw, *users, expect=250):
        client.send(*users, text=raw.replace(b"\n", b"\r\n"), expect=expect)

    with (
        closing(Hop()) as hop,
        spamguard.relay(hop.port, home=home) as daemon,
        closing(Client(daemon.port).hello()) as client,
    ):
        send(mail("a.iso"), "ann", expect=550)
        send(mail("photos.zip", zipped("secret.exe")), "ann", "dev")
        wait_until(lambda: len(hop.mail) == 2)
    copies = {copy.users[0]: copy.text for copy in hop.mail}
    assert b"X-Spam-Status: Yes" in copies["ann"] and b"ATTACHMENT_TAG" in copies["ann"]
    assert b"secret" not in copies["ann"]
    assert b"X-Spam-Status: Yes" not in copies["dev"] and b"ATTACHMENT" not in copies["dev"]


def test_being_tagged_by_a_rule_is_no_way_round_a_stricter_policy():
    settings = """
        [rule.files]
        any = ["files"]
        action = "tag"
        [attachment.none]
        kinds = ["programs"]
        action = "reject"
        user = "ann@example.com"
    """
    found = verdicts(mail("setup.exe"), settings, "ann@example.com", "bob@example.com")
    assert [verdict.action for verdict in found] == ["reject", "tag"]
