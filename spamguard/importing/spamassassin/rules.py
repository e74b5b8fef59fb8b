"""SpamAssassin's rules, each put together from the lines that define, score, flag and describe it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from spamguard.checks.rules.settings import MAX_DEPTH, MAX_RULE_POINTS
from spamguard.checks.rules.terms import RULE_NAMES
from spamguard.errors import UserError
from spamguard.importing.conditions import Condition, Test, any_of
from spamguard.importing.plan import Plan
from spamguard.importing.spamassassin import expressions, searches
from spamguard.importing.spamassassin.files import Directive

_KINDS = ("header", "body", "uri", "rawbody", "meta")
_OTHER_KINDS = (
    "full mimeheader uri_detail askdns uridnsbl uridnssub urirhsbl urirhssub urifullnsrhssub".split()
)
KEYS = {*_KINDS, *_OTHER_KINDS, "score", "describe", "tflags", "replace_rules"}

MAX_META_DEPTH = MAX_DEPTH // 4  # A meta may become a few rules, one inside the other.

_NAME = re.compile(r"[A-Za-z_]\w{0,127}", re.ASCII)
_SCORE = re.compile(r"(\()?([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+))(?(1)\))", re.ASCII)
_COUNTS_BYTES = re.compile(r"(?<!\\)[.\]][{?]|\[[^\]]*[^\0-\x7f]")
# SpamAssassin's own rules that a meta may name, as we find the same.
_BUILT_IN = {
    **{f"SPF_{result.upper()}": Test("spf", result) for result in "pass fail softfail neutral none".split()},
    "DKIM_VALID": Test("dkim", "pass"),
    "DMARC_PASS": Test("dmarc", "pass"),
}


class Rules:
    """The site's, or those of one user, who may also score and name the site's."""

    def __init__(self, plan: Plan, user: str | None = None, site: "Rules | None" = None) -> None:
        self._plan, self._user, self._site = plan, user, site
        self._lines: dict[str, list[Directive]] = defaultdict(list)
        self._definitions: dict[str, Directive] = {}
        self._scores: dict[str, float] = {}
        self._flags: dict[str, list[str]] = {}
        self._descriptions: dict[str, str] = {}
        self._templates: set[str] = set()
        self._reasons: dict[str, str] = {}  # Of those that were tried. Empty if it was translated.
        self._depths: dict[str, int] = {}
        self._counters: set[str] = set()  # To a meta, these may be worth more than 1.

    def read(self, directive: Directive) -> None:
        name, text = directive.parts
        if directive.key == "replace_rules":
            self._templates.update(directive.value.split())
            raise UserError("patterns with tags to replace are not read")
        if not _NAME.fullmatch(name) or not text:
            raise UserError("it needs a name of letters, digits and _, and something after that")
        if directive.key == "score":
            self._scores[name] = self._new_score(name, text.split())
        elif directive.key == "describe":
            self._descriptions[name] = text
        elif directive.key == "tflags":
            self._flags[name] = text.split()
        elif self._site and name in self._site._definitions:
            raise UserError("a user cannot redefine a rule of the site's")
        else:
            if old := self._definitions.get(name):
                self._lines[name].remove(old)
                if old.line != directive.line:
                    self._plan.leave_out(old.line, old.label, f"it is defined again at {directive.line}")
            self._definitions[name] = directive
        self._lines[name].append(directive)

    def given_score(self, names: Iterable[str]) -> float | None:
        """What the files give to a rule that has several names."""
        given = (self._scores[name] for name in names if name in self._scores)
        return next(given, self._site.given_score(names) if self._site else None)

    def translate(self) -> None:
        for name in self._lines:
            if name in self._definitions:
                self._reason(name, ())
            else:
                self._reasons[name] = self._rescore(name)

    def report(self, kept: set[str]) -> None:
        """`kept` has the rules that are of some use."""
        for name, directives in self._lines.items():
            if reason := self._reasons[name] or (
                "" if self._ours(name) in kept else "no imported rule uses it"
            ):
                definition = self._definitions.get(name)
                for one in directives:
                    is_cause = definition in (None, one)
                    self._plan.leave_out(one.line, one.label, reason if is_cause else "its rule is left out")

    def _ours(self, name: str) -> str:
        return f"{self._user}/{name}" if self._user else name

    def _score(self, name: str) -> float:
        if name in self._scores:
            return self._scores[name]
        if self._site and name in self._site._lines:
            return self._site._score(name)
        return (0.01 if name.startswith("T_") else 1.0) * (-1 if "nice" in self._flags.get(name, ()) else 1)

    def _new_score(self, name: str, words: list[str]) -> float:
        scores = list(filter(None, map(_SCORE.fullmatch, words)))
        if len(scores) != len(words) or len(scores) not in (1, 4):
            raise UserError("a score is one number, or four")
        score = float(scores[-1][2])  # The fourth holds with Bayes and network tests, as most sites run.
        if not any(one[1] for one in scores):
            return score
        if (earlier := self.given_score([name])) is None:
            raise UserError("it changes a score that these files have not set")
        return earlier + score

    def _reason(self, name: str, above: tuple[str, ...]) -> str:
        """Why it is left out. It is translated when it is first asked for, as metas may come in any order."""
        if name not in self._reasons:
            try:
                self._add(name, above)
                self._reasons[name] = ""
            except UserError as error:
                self._reasons[name] = str(error)
        return self._reasons[name]

    def _add(self, name: str, above: tuple[str, ...]) -> None:
        definition = self._definitions[name]
        line, kind, text = definition.line, definition.key, definition.parts[1]
        if not (score := self._score(name)):
            raise UserError("its score is 0")
        if kind not in _KINDS:
            raise UserError(f"spamguard has no {kind} rules")
        if name in self._templates:
            raise UserError("its pattern has tags to replace")
        self._depths[name] = 0
        if kind == "meta":
            lookup = partial(self._named, (*above, name))
            try:
                condition = expressions.condition_of(text, lookup, is_counted=True)
            except UserError:  # Perhaps only because it can be worth more than 1.
                self._counters.add(name)
                condition = expressions.condition_of(text, lookup)
        else:
            if "multiple" in self._flags.get(name, ()):
                self._counters.add(name)
            condition = searches.condition_of(kind, text, self._flags.get(name, ()))
        effect = None if name.startswith("__") else score
        ours = self._ours(name)
        self._plan.add_rule(line, ours, condition, effect, self._user, self._descriptions.get(name, ""))
        if kind != "meta" and not text.isascii() and _COUNTS_BYTES.search(text):
            self._plan.note(line, ours, "its . and [ ] now stand for characters, where they stood for bytes")

    def _named(self, above: tuple[str, ...], name: str, is_counted: bool, is_negated: bool) -> Condition:
        owner = self if name in self._definitions else self._site
        if name in _BUILT_IN and self._score(name) and not (owner and owner._is_custom(name)):
            return _BUILT_IN[name]
        if not owner or name not in owner._definitions:
            raise UserError(f"it needs {name}, which these files do not define")
        if name in above:
            raise UserError(f"it needs {name}, which needs it in turn")
        if len(above) > MAX_DEPTH or owner._reason(name, above) or not self._score(name):
            raise UserError(f"it needs {name}, which is left out")
        self._depths[above[-1]] = max(self._depths[above[-1]], owner._depths[name] + 1)
        if self._depths[above[-1]] > MAX_META_DEPTH:
            raise UserError(f"it rests on metas more than {MAX_META_DEPTH} deep")
        if is_counted and name in owner._counters:
            raise UserError(f"it counts the hits of {name}, and a rule of ours hits once")
        return owner._at_most(name) if is_negated else Test(RULE_NAMES, owner._ours(name))

    def _at_most(self, name: str) -> Condition:
        """True wherever SpamAssassin's rule may have hit. A meta that demands a miss must go by this."""
        definition, ours = self._definitions[name], self._ours(name)
        line, kind, text = definition.line, definition.key, definition.parts[1]
        hit, wider = Test(RULE_NAMES, ours), f"{ours}/at-most"
        if kind != "meta":
            return any_of(hit, searches.anywhere(text)) if kind in ("body", "uri") else hit
        if wider not in self._plan.rules:
            condition = expressions.condition_of(text, partial(self._named, (name,)), is_negated=True)
            self._plan.add_rule(line, wider, condition, None, self._user)
        return any_of(hit, Test(RULE_NAMES, wider))

    def _is_custom(self, name: str) -> bool:
        return name in self._definitions and "eval:" not in self._definitions[name].value

    def _rescore(self, name: str) -> str:
        """A user's score for the site's rule becomes a rule that adds the difference. Or else, why not."""
        site = self._site
        if not site or name not in site._definitions:
            return "these files define no such rule, and spamguard has none of SpamAssassin's own"
        if site._reason(name, ()) or name.startswith("__") or name not in self._scores:
            return "a user can change only the score of an imported rule"
        own, usual = (max(-MAX_RULE_POINTS, min(one._score(name), MAX_RULE_POINTS)) for one in (self, site))
        if own == usual:
            return "that is the site's score too"
        line = [one.line for one in self._lines[name] if one.key == "score"][-1]
        try:
            self._plan.add_rule(
                line, self._ours(name), Test(RULE_NAMES, name), float(own - usual), self._user
            )
        except UserError as error:
            return str(error)
        return ""
