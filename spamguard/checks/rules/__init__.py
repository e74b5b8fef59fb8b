"""The rules of the settings, and what their matches add up to for each recipient.

Most are judged early, so that an action saves the other checks' work. Those that test findings must wait.
"""

from collections.abc import Iterable, Mapping, Sequence

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.rules.matching import Rulebook, RuleMatcher, Words, pattern_hits
from spamguard.checks.rules.settings import MAX_RULE_POINTS, RULES, Rule, in_order
from spamguard.checks.rules.terms import FINDINGS
from spamguard.classifier.model import Model
from spamguard.db.revisions import Snapshots
from spamguard.settings import Settings
from spamguard.settings.owners import SITE, by_owner, demands_of
from spamguard.verdict import Action, Finding

MAX_NAMED_RULES = 10  # In a finding's reason, which the history keeps.
RULE_POINTS, RULES_CUT_SHORT = "RULE_POINTS", "RULES_CUT_SHORT"

_CUT_SHORT = Finding(RULES_CUT_SHORT, 0.0, "its text was too costly to search for all patterns")


class _Rules(Check):
    """A rule's name is its owner's business, so it stands in the reason and never in a header."""

    tests_findings: bool

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self._rules = rules = RULES.of(settings)
        late = _testing_findings(rules)
        self._own = {
            name for name, rule in rules.items() if rule.has_effect and (name in late) == self.tests_findings
        }
        # An early rule's action is weighed again, since it may be that of a more specific owner.
        has_rivals = self.tests_findings and any(rules[name].action for name in self._own)
        judged = {
            name: rule for name, rule in rules.items() if name in self._own or (has_rivals and rule.action)
        }
        self._by_owner = by_owner(judged, settings.aliases)
        self._rulebooks: dict[str, Rulebook] = {}  # But for the site's, made for the owner's first message.
        self._words = Words(rules.values() if judged else ())
        if SITE in self._by_owner:
            self._rulebook(SITE)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(self._own)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        owners = {owner for one in judgements for owner in one.policy.owners if owner in self._by_owner}
        books = {owner: self._rulebook(owner) for owner in owners}
        hits, is_cut_short = pattern_hits(books.values(), scan)
        hits |= self._words.hits({field for book in books.values() for field in book.word_fields}, scan)
        if not any(book.may_match(hits) for book in books.values()):
            return ()
        matches: dict[str, list[str]] = {}
        found, windows = [], self.settings.window
        for judgement in judgements:
            own = [owner for owner in judgement.policy.owners if owner in books]
            findings = judgement.findings
            for owner in own:
                if self.tests_findings or owner not in matches:
                    matches[owner] = RuleMatcher(books[owner], scan, hits, windows, findings).matches()
            names = [*dict.fromkeys(name for owner in own for name in matches[owner])]
            new = [*self._points(names, judgement), *self._demand(names, judgement)] if names else []
            new += [_CUT_SHORT] if is_cut_short and own else []
            for finding in (
                new if self.tests_findings else ()
            ):  # In place of the early rules', so it stands once.
                judgement.withdraw(finding.name)
            found.append(new)
        return found if any(found) else ()

    def _rulebook(self, owner: str) -> Rulebook:
        if owner not in self._rulebooks:
            self._rulebooks[owner] = Rulebook(self._by_owner[owner], self._rules)
        return self._rulebooks[owner]

    def _points(self, names: list[str], judgement: Judgement) -> list[Finding]:
        """With those of the early rules, if these are the late ones."""
        scoring = [(name, points) for name in names if (points := self._rules[name].points) is not None]
        if not scoring:
            return []
        earlier = [finding for finding in judgement.findings if finding.name == RULE_POINTS]
        total = sum(points for _, points in scoring) + sum(finding.points for finding in earlier)
        bounded = max(-MAX_RULE_POINTS, min(total, MAX_RULE_POINTS))
        named = [f'rule "{name}" {points:+g}' for name, points in scoring[:MAX_NAMED_RULES]]
        reason = ", ".join([*(finding.reason for finding in earlier), *named])
        if len(scoring) > MAX_NAMED_RULES:
            reason += f" and {len(scoring) - MAX_NAMED_RULES} more"
        if bounded != total:
            reason += f"; limited to {bounded:+g}"
        return [Finding(RULE_POINTS, float(bounded), reason)]

    def _demand(self, names: list[str], judgement: Judgement) -> list[Finding]:
        rules = [(name, self._rules[name]) for name in names]
        if not (
            demands := [(rule.breadth, Action(rule.action), name) for name, rule in rules if rule.action]
        ):
            return []
        _, action, name = min(demands, key=lambda demand: (demand[0], demand[1].strictness))
        if name not in self._own or (self.tests_findings and action is Action.ACCEPT and judgement.demand):
            return []
        return [Finding(f"RULE_{action.name}", 0.0, f'rule "{name}" says {action}', action)]


class RuleCheck(_Rules):
    tests_findings = False
    sections = (RULES,)
    titles = (
        Title(RULE_POINTS, "Points from rules", "规则计分"),
        Title(RULES_CUT_SHORT, "Some rules were left out", "部分规则未能执行"),
        Title("RULE_ACCEPT", "A rule accepts it", "规则要求接收"),
        Title("RULE_TAG", "A rule tags it", "规则要求标记"),
        Title("RULE_QUARANTINE", "A rule quarantines it", "规则要求隔离"),
        Title("RULE_REJECT", "A rule rejects it", "规则要求拒收"),
    )

    @staticmethod
    def demands(settings: Settings) -> Iterable[tuple[str, Action]]:
        return demands_of(RULES.of(settings).values(), settings.aliases)


class FindingRuleCheck(_Rules):
    tests_findings = True


def _testing_findings(rules: Mapping[str, Rule]) -> set[str]:
    """Also through the rules that they name."""
    late = {name for name, rule in rules.items() if rule.values_of(FINDINGS)}
    for name, others in in_order(rules).items() if late else ():
        if not late.isdisjoint(others):
            late.add(name)
    return late
