"""SpamAssassin's lists of senders, recipients, subjects and link hosts."""

import re
from typing import NamedTuple

from spamguard.checks.lists.store import EntryKind
from spamguard.checks.rules.settings import MAX_RULE_POINTS
from spamguard.errors import UserError
from spamguard.importing.conditions import in_envelope, search
from spamguard.importing.patterns import from_wildcards
from spamguard.importing.plan import Plan
from spamguard.importing.senders import entry_for
from spamguard.importing.spamassassin.files import Directive
from spamguard.importing.spamassassin.rules import Rules
from spamguard.message.sites import site_of


class _List(NamedTuple):
    rule: str  # That gives its points.
    score: float


_LISTS = {
    "welcomelist_from": _List("USER_IN_WELCOMELIST", -100),
    "welcomelist_from_rcvd": _List("USER_IN_WELCOMELIST", -100),
    "welcomelist_auth": _List("USER_IN_DKIM_WELCOMELIST", -100),
    "welcomelist_from_dkim": _List("USER_IN_DKIM_WELCOMELIST", -100),
    "welcomelist_from_spf": _List("USER_IN_SPF_WELCOMELIST", -100),
    "blocklist_from": _List("USER_IN_BLOCKLIST", 100),
    "blocklist_uri_host": _List("URI_HOST_IN_BLOCKLIST", 100),
    "welcomelist_to": _List("USER_IN_WELCOMELIST_TO", -6),
    "more_spam_to": _List("USER_IN_MORE_SPAM_TO", -20),
    "all_spam_to": _List("USER_IN_ALL_SPAM_TO", -100),
    "blocklist_to": _List("USER_IN_BLOCKLIST_TO", 10),
    "welcomelist_subject": _List("SUBJECT_IN_WELCOMELIST", -100),
    "blocklist_subject": _List("SUBJECT_IN_BLOCKLIST", 100),
}
_WITH_WITNESS = ("welcomelist_from_rcvd", "welcomelist_from_dkim")  # An address, then a relay or a signer.
KEYS = {*_LISTS, *(f"un{key}" for key in _LISTS), "delist_uri_host"}


class ListDirectives:
    """The site's, or one user's."""

    def __init__(self, plan: Plan, user: str | None) -> None:
        self._plan, self._user = plan, user
        self._entries: dict[tuple[str, str], list[Directive]] = {}  # By list and pattern.

    def read(self, directive: Directive) -> None:
        key, words = directive.key, directive.value.lower().split()
        if not words:
            raise UserError("it names nothing")
        name = "blocklist_uri_host" if key == "delist_uri_host" else key.removeprefix("un")
        if name.endswith("_subject"):
            words = [directive.value.lower()]
        for pattern in words[:1] if name in _WITH_WITNESS else words:
            if key == name:
                self._entries.setdefault((name, pattern), []).append(directive)
            elif earlier := self._entries.pop((name, pattern), None):
                for one in earlier:
                    self._plan.leave_out(one.line, f"{one.written} {pattern}", f"{directive.line} undoes it")
            else:
                whose = "this user's" if self._user else "the site's"
                subject = f"{directive.written} {pattern}"
                self._plan.leave_out(directive.line, subject, f"{whose} files have not listed it")

    def translate(self, rules: Rules) -> None:
        for (name, pattern), directives in self._entries.items():
            rule, usual = _LISTS[name]
            score = rules.given_score([rule, rule.replace("WELCOME", "WHITE").replace("BLOCK", "BLACK")])
            for directive in directives:
                with self._plan.trying(directive.line, f"{directive.written} {pattern}"):
                    self._add(directive, pattern, float(usual if score is None else score))

    def _add(self, directive: Directive, pattern: str, score: float) -> None:
        line, name = directive.line, directive.key
        if not score:
            raise UserError("the files give this list a score of 0")
        if name.endswith(("_to", "_subject")):
            self._add_rule(directive, pattern, score)
        elif score / _LISTS[name].score < 0 or abs(score) < MAX_RULE_POINTS:
            raise UserError(f"the files give this list {score:g} points, and our lists settle the verdict")
        elif name == "blocklist_uri_host":
            self._add_host(directive, pattern)
        else:
            if name in _WITH_WITNESS:
                _check_witness(pattern, directive.value.lower().split()[1:])
            self._plan.add_entry(line, entry_for(pattern), EntryKind.SENDER, score > 0, self._user)

    def _add_host(self, directive: Directive, host: str) -> None:
        if host.startswith("!"):  # An exception, as an allowed link is.
            self._plan.add_entry(directive.line, f"link:{host[1:]}", EntryKind.LINK, False, self._user)
        elif re.search(r"[*/]", host):
            raise UserError("as it is written, it matches no host")
        else:
            self._plan.add_entry(directive.line, f"link:{host}", EntryKind.LINK, True, self._user)

    def _add_rule(self, directive: Directive, pattern: str, score: float) -> None:
        effect: float | str = score
        if directive.key.endswith("_subject"):
            condition = search(["subject"], f"(?i){from_wildcards(pattern)}")
        else:
            condition = in_envelope("rcpt-to", ["To", "Cc"], f"(?i)^{from_wildcards(pattern)}$")
            if directive.key == "all_spam_to" and score <= _LISTS[directive.key].score:
                effect = "accept"
        name = "/".join(filter(None, [self._user, f"{directive.key} {pattern}"]))
        self._plan.add_rule(directive.line, name, condition, effect, self._user)


def _check_witness(pattern: str, witnesses: list[str]) -> None:
    """Our allow list asks the sender's domain for proof, which stands in for its own hosts only."""
    site = site_of(pattern.rpartition("@")[2].lstrip("*."))
    if "*" in site or "?" in site or any(site_of(one.lstrip("*.")) != site for one in witnesses):
        raise UserError(
            "it holds only for another domain's relay or signature, which an entry cannot say; write a rule"
        )
