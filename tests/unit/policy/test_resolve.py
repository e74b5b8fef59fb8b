"""Whose thresholds apply."""

import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.pipeline.policy import Policies
from spamguard.site import settings_type
from spamguard.verdict import Action

SITE = """
[policy]
reject_at = 15
[domain."Shop.Example"]
tag_at = 6
[domain."Straße.example"]
tag_at = 8
[group.sales]
members = ["Ann@shop.example", "bob@shop.example", "cy@shop.example"]
tag_at = 7
reject_at = 20
[group.strict]
members = ["bob@shop.example"]
tag_at = 3
reject_at = 25
[user."CY@shop.example"]
reject_at = "never"
[user."di@shop.example"]
tag_at = 18
[user.root]
tag_at = 2
[aliases]
"Info@other.example" = "ann@SHOP.example"
ann = "ann@shop.example"
"""
POLICIES = Policies(msgspec.toml.decode(SITE, type=settings_type()))


@pytest.mark.parametrize(
    ("recipient", "tag_at", "reject_at"),
    [
        (None, 5, 15),
        ("ed@other.example", 5, 15),
        ("ed@shop.example", 6, 15),
        ("ed@sub.shop.example", 5, 15),
        ("shop.example", 5, 15),
        ("ed@STRAßE.example", 8, 15),
        ("ed@XN--STRAE-OQA.example", 8, 15),
        ("ed@strasse.example", 5, 15),
        ("ANN+news@Shop.Example.", 7, 20),
        ('"ann"@shop.example', 7, 20),
        ("info+x@other.example", 7, 20),
        ("Ann", 7, 20),
        ("root", 2, 15),
        pytest.param("bob@shop.example", 7, 25, id="two groups"),
        pytest.param("cy@shop.example", 7, math.inf, id="rejecting switched off"),
        pytest.param("di@shop.example", 18, 18, id="tag_at above the inherited reject_at"),
    ],
)
def test_the_most_specific_table_wins(recipient, tag_at, reject_at):
    policy = POLICIES.of(recipient)
    assert (policy.tag_at, policy.reject_at) == (tag_at, reject_at)


def test_a_threshold_counts_from_its_own_value():
    actions = [POLICIES.of(None).action_for(score) for score in (math.nan, 4.99, 5, 14.99, 15)]
    assert actions == [Action.ACCEPT, Action.ACCEPT, Action.TAG, Action.TAG, Action.REJECT]


@given(st.text(st.characters() | st.sampled_from('@+."\udc80')))
def test_any_recipient_has_a_policy(recipient):
    policy = POLICIES.of(recipient)
    assert policy.tag_at <= policy.reject_at
