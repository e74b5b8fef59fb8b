"""How findings make a verdict, and when the later tiers are spared."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamguard.checks.check import Judgement
from spamguard.pipeline.decision import decide
from spamguard.verdict import Action, Finding, Policy, Reach, Summary, Tier

ONLY_TAGS = Policy(5, math.inf, math.inf, ("site",))
STRICT = Policy(5, 10, 15, ("site",))


def judged(policy, *steps, unscanned=""):
    judgement = Judgement(policy)
    for tier, points, action in steps:
        judgement.add([Finding("TEST", points, "", action)], tier)
    return judgement, decide(judgement, Summary(), unscanned)


@pytest.mark.parametrize(
    ("points", "action"), [(4, Action.ACCEPT), (5, Action.TAG), (10, Action.QUARANTINE), (15, Action.REJECT)]
)
def test_the_points_of_all_tiers_add_up(points, action):
    _, verdict = judged(STRICT, (Tier.RULES, 1, None), (Tier.CLASSIFIER, points - 1, None))
    decided_by = Tier.CLASSIFIER if action is Action.ACCEPT else Tier.RULES
    assert (verdict.action, verdict.score, verdict.decided_by) == (action, points, decided_by)


@pytest.mark.parametrize(
    ("policy", "action", "is_settled"),
    [
        (ONLY_TAGS, Action.TAG, True),
        (ONLY_TAGS, Action.REJECT, True),
        (STRICT, Action.ACCEPT, True),
        (STRICT, Action.TAG, False),
        (STRICT, Action.REJECT, True),
    ],
)
def test_an_action_settles_it_unless_points_could_do_more(policy, action, is_settled):
    judgement, verdict = judged(policy, (Tier.RULES, 0, action))
    assert judgement.is_settled == is_settled
    assert (verdict.action, verdict.decided_by) == (action, Tier.RULES)


@pytest.mark.parametrize(("points", "action"), [(-20, Action.TAG), (20, Action.REJECT)])
def test_an_unsettled_action_is_a_floor(points, action):
    _, verdict = judged(STRICT, (Tier.RULES, 0, Action.TAG), (Tier.CLASSIFIER, points, None))
    assert verdict.action is action
    assert verdict.score >= verdict.threshold


def test_the_score_of_accepted_mail_is_under_the_line():
    _, verdict = judged(STRICT, (Tier.LISTS, 30, None), (Tier.RULES, 0, Action.ACCEPT))
    assert verdict.action is Action.ACCEPT
    assert verdict.score < verdict.threshold


def test_settled_mail_needs_no_model():
    _, verdict = judged(ONLY_TAGS, (Tier.LISTS, 100, Action.TAG), unscanned="no model")
    assert not verdict.unscanned


@pytest.mark.parametrize(
    ("lists", "rules", "classifier", "tier"),
    [
        (-2, 1, 9, Tier.CLASSIFIER),
        (-2, 0.5, 6, Tier.LISTS),
        (1.5, 3, 2, Tier.RULES),
        (-2, 8, 0, Tier.RULES),
    ],
)
def test_points_decide_where_the_classifier_alone_would_have_done_otherwise(lists, rules, classifier, tier):
    steps = (Tier.LISTS, lists, None), (Tier.RULES, rules, None), (Tier.CLASSIFIER, classifier, None)
    assert judged(ONLY_TAGS, *steps)[1].decided_by is tier


LINES = st.lists(st.integers(1, 12).map(float) | st.just(math.inf), min_size=2, max_size=2).map(sorted)
POLICIES = st.builds(
    lambda tag_at, lines: Policy(tag_at, *(max(tag_at, line) for line in lines), ("site",)),
    st.integers(1, 8).map(float),
    LINES,
)
# In eighths, which add up exactly.
POINTS = st.integers(-64, 80).map(lambda eighths: eighths / 8)
FINDINGS = st.lists(
    st.builds(Finding, st.just("A"), POINTS, st.just(""), reach=st.sampled_from(Reach)), max_size=5
)


def verdict_of(policy, findings):
    judgement = Judgement(policy)
    judgement.add(findings, Tier.RULES)
    return decide(judgement, Summary(), "")


@settings(max_examples=1000)
@given(POLICIES, FINDINGS)
def test_points_take_a_message_as_far_as_they_reach_and_no_further(policy, findings):
    def points(*reaches):
        return sum(one.points for one in findings if one.reach in reaches or one.points < 0)

    verdict, by_any = verdict_of(policy, findings), policy.action_for(points(Reach.ANY))
    is_tipped = by_any is Action.ACCEPT and points(Reach.ANY, Reach.TAG) >= policy.tag_at
    assert verdict.action is (Action.TAG if is_tipped else by_any)
    assert verdict.score == pytest.approx(sum(one.points for one in verdict.findings))
    assert (verdict.score >= policy.tag_at) == (verdict.action is not Action.ACCEPT)
    assert verdict.score < policy.line_above(verdict.action) or verdict.score == policy.tag_at
    backwards = verdict_of(policy, findings[::-1])
    assert (backwards.action, backwards.score) == (verdict.action, pytest.approx(verdict.score))


@pytest.mark.parametrize("policy", [Policy(5, 5, math.inf, ()), Policy(5, math.inf, 10, ())])
def test_signs_only_tag(policy):
    signs = Finding("SIGN", 8, "", reach=Reach.TAG)
    findings = [Finding("CLASSIFIER", 0.85, ""), signs, Finding("DMARC_REJECT", 2.5, "")]
    assert verdict_of(policy, findings).action is Action.TAG
