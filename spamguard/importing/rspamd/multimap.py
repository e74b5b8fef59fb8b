"""Rspamd's multimaps. One that settles the verdict becomes list entries if it can, and any other a rule."""

import re
from collections.abc import Mapping

from spamguard.checks.lists.store import EntryKind
from spamguard.checks.rules.patterns import MAX_PATTERN_CHARACTERS
from spamguard.checks.rules.settings import MAX_RULE_POINTS, MAX_TERMS
from spamguard.errors import UserError
from spamguard.importing.conditions import Condition, in_envelope, search
from spamguard.importing.patterns import check_usable, from_perl, from_wildcards, literal
from spamguard.importing.plan import Plan, network_of
from spamguard.importing.rspamd.files import Configuration, MapEntry
from spamguard.importing.rspamd.ucl import Node
from spamguard.importing.senders import entry_for
from spamguard.message.sites import site_of

MAX_SEPARATE = MAX_TERMS // 4  # Patterns in one rule, which may try each on several fields.

# Any other key, such as require_symbols, may narrow the rule.
_UNDERSTOOD = """type map url filter header extract_from regexp glob multi symbol score action prefilter
enabled description message group one_shot one_param nshots skip_archives skip_detected""".split()
_ACTIONS = {
    **dict.fromkeys(["accept", "no action"], "accept"),
    **dict.fromkeys(["add header", "rewrite subject", "quarantine"], "tag"),
    **dict.fromkeys(["reject", "discard"], "reject"),
}
_ADDRESS, _DOMAIN, _SITE = "email:addr", "email:domain", "email:domain:tld"
# For each filter, a pattern for our field that has a map's key at {}.
_IN_ADDRESS = {_ADDRESS: "^{}$", _DOMAIN: "@{}$", _SITE: "[@.]{}$", "email:user": "^{}@"}
_HOST = r"^[a-z]+://(?:[^/?#]*@)?%s{}\.?(?::\d+)?(?:[/?#]|$)"
_SHAPES = {
    "from": {"": "(?:^|@){}$", **_IN_ADDRESS},
    "rcpt": {"": "(?:^|@){}$", **_IN_ADDRESS},
    "header": {"": "^{}$", "email:name": "^{}$", **_IN_ADDRESS},
    "url": {"": _HOST % "", "tld": _HOST % r"(?:[^/?#@]*\.)?", "full": "^{}$"},
    "filename": {"": "^{}$", "extension": r"\.{}$"},
    "helo": {"": "^{}$"},
    "content": dict.fromkeys(["text", "oneline", "rawtext"], "^{}$"),
    "ip": {"": ""},
}
_FIELDS = {"url": "links", "filename": "attachments", "helo": "helo", "text": "body", "rawtext": "raw-body"}


def read(plan: Plan, configuration: Configuration, scores: Mapping[str, str]) -> set[str]:
    """`scores` are those that other files give to symbols. Returns the symbols that were taken over."""
    taken = set()
    multimaps = configuration.sections.get("multimap")
    for name, section in multimaps.keys.items() if multimaps else ():
        symbol = section.get("symbol", name)
        with plan.trying(section.line, name):
            multimap = _Multimap(plan, section, scores.get(symbol) or section.get("score", "0"))
            source = section.keys.get("map") or section.keys["url"]
            multimap.add(name, list(configuration.entries(source)))
            taken.add(symbol)
    return taken


class _Multimap:
    def __init__(self, plan: Plan, section: Node, score: str) -> None:
        self._plan, self._section = plan, section
        self._type, written = section.get("type"), section.get("filter")
        self._filter = {"email": _ADDRESS, "ext": "extension"}.get(written, written)
        if not self._type:
            raise UserError("it has no type")
        if not section.is_on("enabled", default=True):
            raise UserError("it is turned off")
        if self._type not in _SHAPES:
            raise UserError(f"spamguard has nothing like the type {self._type}")
        if self._filter not in _SHAPES[self._type]:
            raise UserError(f"spamguard has nothing like the filter {written or 'that is the default'}")
        if unknown := [key for key in section.keys if key not in _UNDERSTOOD]:
            raise UserError(f"it depends on {unknown[0]}, which is not understood")
        if not {"map", "url"} & section.keys.keys():
            raise UserError("it has no map")
        self._effect = _effect(section.get("action").replace("_", " ").lower(), score)
        self._headers = [one.text for one in section.keys["header"].items] if "header" in section.keys else []
        if self._type == "header" and not self._headers:
            raise UserError("it names no header")
        if self._type == "from" and section.get("extract_from") == "mime":
            self._headers = ["From"]

    def add(self, name: str, entries: list[MapEntry]) -> None:
        patterns, listed = [], len(self._plan.listings)
        for entry in entries:
            with self._plan.trying(entry.line, entry.key):
                if entry.value and not re.fullmatch(r"1(\.0*)?", entry.value):
                    raise UserError(f"{entry.value} gives it a symbol or a weight of its own")
                if not self._add_to_list(entry):
                    patterns.append(self._pattern(entry))
        if len(self._plan.listings) > listed and self._type in ("from", "header"):
            self._plan.note(self._section.line, name, "its entries cover both the envelope's sender and From")
        if patterns:
            condition = self._condition(_joined(patterns))
            description = self._section.get("description")
            self._plan.add_rule(self._section.line, name, condition, self._effect, description=description)

    def _is(self, kind: str, entry: MapEntry) -> bool:
        """Whether it is a "regexp" or a "glob". A map's path may say so, also as re; or glob_multi;."""
        return entry.kind.startswith(kind[:2]) if entry.kind else self._section.is_on(kind)

    def _add_to_list(self, entry: MapEntry) -> bool:
        effect, key = self._effect, entry.key.lower()
        blocks = effect == "reject" or (isinstance(effect, float) and effect >= MAX_RULE_POINTS)
        settles = blocks or effect == "accept" or (isinstance(effect, float) and effect <= -MAX_RULE_POINTS)
        is_plain = not (self._is("regexp", entry) or self._is("glob", entry))
        if is_plain and self._filter in (_SITE, "tld") and site_of(key) != key:
            raise UserError("it never matches, since only registered domains are looked up")
        is_of_author = self._type == "header" and [one.lower() for one in self._headers] == ["from"]
        if self._type == "ip":
            if not settles:
                raise UserError("a network can be allowed or blocked outright, but not given points or a tag")
            self._plan.add_entry(entry.line, str(network_of(key)), EntryKind.NETWORK, blocks)
        elif not (settles and is_plain):
            return False
        elif self._type == "url" and self._filter == "tld" and blocks:
            self._plan.add_entry(entry.line, f"link:{key}", EntryKind.LINK, blocks)
        elif blocks and (is_of_author or self._section.get("extract_from") in ("smtp", "mime")):
            return False  # It means one of a message's two senders, and an entry would block both.
        elif (self._type == "from" and not self._filter) or (
            (self._type == "from" or is_of_author) and self._filter in (_ADDRESS, _DOMAIN, _SITE)
        ):
            self._plan.add_entry(entry.line, self._sender(key), EntryKind.SENDER, blocks)
        else:
            return False
        return True

    def _sender(self, key: str) -> str:
        is_address = "@" in key[1:]
        if re.search(r"^[@.]|[*?]|^[^.]*$", key) or (
            self._filter and is_address != (self._filter == _ADDRESS)
        ):
            raise UserError("it is not the kind of address or domain that this map looks up")
        return key if is_address or self._filter == _SITE else entry_for(f"*@{key}")

    def _pattern(self, entry: MapEntry) -> str:
        shape = _SHAPES[self._type][self._filter]
        if self._is("regexp", entry):
            # A bare pattern gets a delimiter that it cannot contain.
            pattern = self._regexp(entry.key if entry.key.startswith("/") else f"m\0{entry.key}\0")
        elif self._is("glob", entry):
            pattern = f"(?i:{shape.format(from_wildcards(entry.key).replace('.*', _within(shape)))})"
        elif self._type == "content":
            raise UserError("without regexp = true, it would have to be the whole text")
        else:
            pattern = f"(?i:{shape.format(literal(entry.key))})"
        check_usable(pattern)
        return pattern

    def _regexp(self, written: str) -> str:
        """It is tried on what the filter leaves, which may be only a part of our field."""
        pattern = from_perl(written, ignored_flags="uOL")
        if self._type == "content":
            return f"(?-m:{pattern})" if pattern.is_anchored else f"(?:{pattern})"
        if _SHAPES[self._type][self._filter] in ("^{}$", "(?:^|@){}$"):
            return f"(?:{pattern})"
        if self._filter == _DOMAIN:
            rest = pattern.without("^")
            return f"@{'.*' if rest == pattern else ''}(?:{rest})"
        raise UserError("a pattern for only a part of an address, a link or a file's name is not read")

    def _condition(self, patterns: list[str]) -> Condition:
        if self._type == "header" or (self._type == "from" and self._headers):
            view = "display-name" if self._filter == "email:name" else "address"
            view = "header" if self._type == "header" and not self._filter else view
            return search([f"{view}.{name}" for name in self._headers], *patterns)
        if self._type == "from":
            return in_envelope("mail-from", ["From"], *patterns)
        if self._type == "rcpt":
            return in_envelope("rcpt-to", ["To", "Cc"], *patterns)
        return search([_FIELDS.get(self._type) or _FIELDS.get(self._filter, "paragraphs")], *patterns)


def _within(shape: str) -> str:
    """What a * stands for: in a link, it must not run on from the host into the path."""
    return "[^/?#]*" if "://" in shape else ".*"


def _effect(action: str, score: str) -> float | str:
    if action:
        if action not in _ACTIONS:
            raise UserError(f"a rule of ours has no action like {action}")
        return _ACTIONS[action]
    if not re.fullmatch(r"[-+]?(?:\d{1,9}\.?\d*|\.\d+)", score) or not float(score):
        raise UserError("it has no score and no action")
    return float(score)


def _joined(patterns: list[str]) -> list[str]:
    """A long map has more keys than a rule has room for."""
    if len(patterns) <= MAX_SEPARATE:
        return patterns
    joined = [patterns[0]]
    for pattern in patterns[1:]:
        if len(joined[-1]) + len(pattern) < MAX_PATTERN_CHARACTERS:
            joined[-1] += f"|{pattern}"
        else:
            joined.append(pattern)
    return joined
