"""A user's allow entry lets a sender's mail past the classifier, and never past the postmaster."""

import pytest

from spamguard.console.language import Language
from spamguard.console.outcomes import Wording
from spamguard.history.entries import entry_of
from spamguard.verdict import Action
from tests.support.cli.commands import run
from tests.support.identity.site import ANN, SHOP, STRANGER, message, status_of

SALES = "sales@shop.example"
RULE = '[rule.shop]\nany.from = ["shop"]\n'
DISC = 'Content-Type: application/octet-stream; name="a.iso"\n'


@pytest.fixture(autouse=True)
def allowed(home):
    run("allow", "add", "--user", ANN, SALES)


@pytest.mark.parametrize("points", [40, 400])
def test_it_outweighs_the_classifier_and_a_few_points_from_a_rule(judge, points):
    judged = judge(message(), SHOP, more=RULE + "points = 3", classifier=points)
    assert judged.action is Action.ACCEPT and status_of(judged.marked).startswith("No")


def test_the_history_names_it_as_the_cause(judge):
    entry = entry_of(judge(message(), SHOP, classifier=40).outcome)
    assert "because the sender is on an allow list" in Wording(Language("en")).sentence(
        entry, entry.recipients[0]
    )


@pytest.mark.parametrize("action", ["tag", "reject"])
def test_an_allowed_network_is_spared_what_dmarc_demands(judge, action):
    more = f'on_dmarc_reject = "{action}"'
    assert judge(message(), STRANGER, more=more).action == action
    run("allow", "add", "--user", ANN, STRANGER)
    assert judge(message(), STRANGER, more=more).action is Action.ACCEPT


@pytest.mark.parametrize("block", [[SALES], ["*.example"], ["s*@shop.*", "--domain=example.com"], [SHOP]])
def test_a_later_block_holds(judge, block):
    run("block", "add", *block)
    assert judge(message(), SHOP).action is Action.TAG
    assert judge(message(), SHOP, more="[console]\nusers_overrule = true").action is (
        Action.TAG if block == [SHOP] else Action.ACCEPT
    )


def test_nor_does_an_allowed_network_or_link_lift_a_block(judge):
    run("allow", "add", "--user", ANN, SHOP, "link:bad.example")
    run("block", "add", "link:bad.example")
    assert judge(message() + b"http://bad.example/", SHOP).points == {"BLOCKED_LINK": 100}


@pytest.mark.parametrize(
    ("tables", "action"),
    [
        (RULE + 'action = "reject"', Action.REJECT),
        (RULE + 'action = "tag"', Action.TAG),
        (RULE + "points = 6", Action.TAG),
        ('[rule.late]\nany.findings = ["CLASSIFIER"]\naction = "quarantine"', Action.QUARANTINE),
        ('[attachment.discs]\nextensions = ["iso"]\naction = "quarantine"', Action.QUARANTINE),
        ('[attachment.discs]\nextensions = ["iso"]\npoints = 8', Action.TAG),
    ],
)
def test_rules_and_attachment_policies_hold(judge, tables, action):
    assert judge(message(top=DISC), SHOP, more=tables, classifier=1).action is action
    run("allow", "add", SALES)  # The postmaster's own still settles the verdict.
    assert judge(message(top=DISC), SHOP, more=tables, classifier=1).action is Action.ACCEPT


def test_a_users_block_still_beats_the_postmasters_allow(judge):
    run("allow", "add", SALES, SHOP)
    run("block", "add", "--user", ANN, SALES)
    assert judge(message(), SHOP).action is Action.TAG
