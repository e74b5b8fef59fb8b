"""A user cannot let in what the postmaster's blocks, rules and attachment policies keep out."""

import pytest

from spamguard.quarantine.store import Addressee, Arrival, Quarantine
from spamguard.site import connect
from spamguard.verdict import VIRUS, Action, Finding, Verdict
from tests.integration.console.test_lists import stored
from tests.integration.console.test_quarantine import SALE, hop  # noqa: F401
from tests.support.cli.commands import run
from tests.support.console.mail import ANN, SENDER, add_settings, arrive, held_for, id_in
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import message

pytestmark = pytest.mark.usefixtures("hop")

ATTACHED = message("x", Content_Type='application/octet-stream; name="a.iso"')
POLICY = '[attachment.discs]\nextensions = ["iso"]\naction = "quarantine"\n'
RULE = '[rule.held]\nany.subject = ["News"]\naction = "quarantine"\n'
OVERRULING = "[console]\nusers_overrule = true\n"


@pytest.mark.parametrize(
    ("settings", "block", "may"),
    [
        (POLICY, [], False),
        (RULE, [], False),
        ("", [SENDER], False),
        ("", [SENDER, "--user", ANN], True),
        (POLICY, [SENDER, "--user", ANN], False),  # Her block must not be a way past the policy.
        (POLICY + OVERRULING, [], True),
    ],
)
def test_what_a_user_may_release(console, home, settings, block, may):
    add_settings(home, settings)
    if block:
        run("block", "add", *block)
    path, client = arrive(console, ATTACHED, ANN, held=True), console.client(ANN)
    assert bool(html(client.get("/quarantine")).css("[name=only]")) is may
    assert ("Release" in text(client.get(path), "button")) is may
    client.submit("/quarantine/release", copy=id_in(path))
    assert held_for(console) == ([] if may else [ANN])
    console.client(POSTMASTER).submit("/quarantine/release", copy=id_in(path))
    assert held_for(console) == []


def test_her_own_block_is_no_way_past_the_postmasters(console):
    run("block", "add", SENDER)
    run("block", "add", SENDER, "--user", ANN)
    console.client(ANN).submit("/quarantine/release", copy=id_in(arrive(console, SALE, ANN, held=True)))
    assert held_for(console) == [ANN]


def test_nobody_releases_a_virus_here(console, home):
    add_settings(home, OVERRULING)
    verdict = Verdict(Action.REJECT, 5.0, 5.0, (Finding(VIRUS, 0.0, "clamd found Test", Action.REJECT),))
    with connect(home) as connection:
        arrival, to = Arrival(SENDER, f"<{SENDER}>", "Q1", {}, ""), Addressee(ANN, ANN, f"<{ANN}>", verdict)
        held = Quarantine(connection).add(arrival, [to], ATTACHED)
    for client in map(console.client, (ANN, POSTMASTER)):
        assert "Release" not in text(client.get(f"/quarantine/{held}"), "button")
        assert text(client.get("/quarantine"), ".actions") == "Has a virus"
        answer = client.submit("/quarantine/release", copy=held, back="/quarantine")
        assert "Mail with a virus cannot be released" in text(answer, ".problem")
    assert held_for(console) == [ANN]


def test_the_other_ticked_mail_is_still_released(console, home):
    add_settings(home, POLICY)
    ticked = [id_in(arrive(console, raw, ANN, held=True)) for raw in (ATTACHED, SALE)]
    answer = console.client(ANN).submit("/quarantine/release", copy=ticked, back="/quarantine")
    assert text(answer, ".done") == "1 message was released."
    assert "Only the postmaster can" in text(answer, ".problem")


@pytest.mark.parametrize(
    ("settings", "entry", "refusal"),
    [
        ("", "0.0.0.0/0", "an address or a domain"),
        ("", "link:a.example", "an address or a domain"),
        ("", "*.com", "an address or a domain"),
        ("", "*@shop*.com", "an address or a domain"),
        ("", "news-*@shop.example", ""),
        (POLICY, "good@mixed.example", ""),
        (POLICY + OVERRULING, "0.0.0.0/0", ""),
    ],
)
def test_what_a_user_may_allow(console, home, settings, entry, refusal):
    add_settings(home, settings)
    answer = console.client(ANN).submit("/lists/allow/add", entry=entry, back="/lists")
    assert refusal in text(answer, ".problem")
    assert stored(home, blocks=False) == ([] if refusal else [(f"user:{ANN}", entry)])


def test_the_form_suggests_only_what_may_be_allowed(console):
    for login, may in ((ANN, False), (POSTMASTER, True)):
        assert ("192.0.2.0/24" in text(console.client(login).get("/lists?list=allow"))) is may
