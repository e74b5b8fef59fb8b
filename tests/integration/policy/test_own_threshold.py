"""A threshold that a user has chosen: how it meets the settings, and whom it reaches."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.check import Judgement
from spamguard.checks.preferences import thresholds
from spamguard.console.preview import action_under
from spamguard.db.database import writing
from spamguard.history.entries import Recipient
from spamguard.pipeline import Pipeline
from spamguard.pipeline.decision import decide
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings
from spamguard.site import connect, settings_type
from spamguard.verdict import Action, Finding, Policy, Reach, Summary, Tier
from tests.programs import spamguard
from tests.support.profiles.mail import ANN, BOB, MINUTES, message

SITE = f"""
[policy]
quarantine_at = 8
reject_at = 10
[user."{ANN}"]
tag_at = 12
[aliases]
"a@example.com" = "{ANN}"
"""
SETTINGS = msgspec.toml.decode(SITE, type=settings_type())


def lines(policy):
    return policy.tag_at, policy.quarantine_at, policy.reject_at


def threshold(*arguments, check=True):
    return spamguard.run("profile", "threshold", *arguments, check=check)


def test_it_comes_before_the_users_table_and_leaves_the_other_lines_where_they_were():
    policies = Policies(SETTINGS).with_chosen({ANN: 3.0})
    assert lines(policies.of("A+news@Example.com")) == (3, 12, 12)
    assert lines(policies.of(BOB)) == lines(policies.of(None)) == (5, 8, 10)


def test_a_high_one_lifts_the_other_lines():
    assert lines(Policies(SETTINGS).with_chosen({BOB: 9.5}).of(BOB)) == (9.5, 10.5, 10.5)


@given(st.floats(thresholds.LOWEST, thresholds.HIGHEST), st.floats(-5, 25), st.floats(0, 10))
def test_it_never_gets_mail_held_or_refused_that_was_not(chosen, score, second_hand):
    def action(policy):
        judgement = Judgement(policy)
        judgement.add([Finding("A", score, ""), Finding("B", second_hand, "", reach=Reach.TAG)], Tier.RULES)
        return decide(judgement, Summary(), "").action

    usual = Policies(SETTINGS).of(BOB)
    assert action(usual.choosing(chosen)).strictness <= max(action(usual).strictness, Action.TAG.strictness)


def test_an_engine_takes_up_a_change_and_a_reset(any_home):
    engine = Pipeline(SETTINGS, None)
    with connect(any_home) as connection:
        for change, expected in ((2.54, 2.5), (7, 7), (None, 5)):
            with writing(connection):
                thresholds.put(connection, BOB, change) if change else thresholds.erase(connection, BOB)
            engine = engine.with_stored(engine.stored.refreshed(connection))
            assert engine.policies.of(BOB).tag_at == expected
        assert engine.stored.refreshed(connection) == engine.stored


def test_commands_go_by_it(trained_home, tmp_path):
    (path := tmp_path / "mail.eml").write_bytes(message(MINUTES))
    assert threshold("2.5", "--user", "Ann@Example.com").stdout == f"{ANN} chose 2.5; the settings say 5.\n"
    assert threshold().stdout.startswith(f"{ANN} chose 2.5")
    assert json.loads(spamguard.run("score", "--json", "--user", ANN, path).stdout)["threshold"] == 2.5
    assert Pipeline.open(trained_home, Settings(), only_for=ANN).policies.of(ANN).tag_at == 2.5
    assert threshold("--reset", "--user", ANN).stdout == f"{ANN} has the settings' 5.\n"


@pytest.mark.parametrize("points", ["0", "15.1", "nan", "inf"])
def test_one_out_of_range_is_refused(points):
    assert "give 1 to 15 points" in threshold(points, "--user", ANN, check=False).stderr


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([Finding("CLASSIFIER", 4.0, "")], Action.TAG),
        ([Finding("CLASSIFIER", 2.9, "")], Action.ACCEPT),
        ([Finding("CLASSIFIER", -3.0, ""), Finding("UNWANTED", 0.0, "", Action.TAG)], Action.TAG),
        ([Finding("CLASSIFIER", 9.0, ""), Finding("FROM_QUARANTINE", 0.0, "", Action.ACCEPT)], Action.ACCEPT),
    ],
)
def test_a_preview_keeps_what_findings_demanded(findings, expected):
    assert action_under(Policy(3, 8, 10, ()), Recipient(ANN, findings=tuple(findings))) is expected
