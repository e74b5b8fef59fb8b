"""Reading what a postmaster has added to Rspamd's configuration, in local.d and override.d."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from spamguard.errors import UserError
from spamguard.importing.plan import Line, Plan, network_of
from spamguard.importing.rspamd import dkim, multimap
from spamguard.importing.rspamd.files import Configuration, files_in
from spamguard.importing.rspamd.ucl import Node

_THRESHOLDS = {
    "add_header": "policy.tag_at",
    "rewrite_subject": "policy.tag_at",
    "quarantine": "policy.quarantine_at",
    "reject": "policy.reject_at",
    "greylist": "under [greylist]",
}
_ADVICE = {
    "antivirus": "see [virus] in the settings",
    "arc": "see authentication.seal_as",
    "greylist": "see [greylist] in the settings",
    "rbl": "see [dns_list] in the settings",
    "ratelimit": "see [outgoing] in the settings",
    "settings": "see [user], [domain] and [rule] in the settings",
    "classifier-bayes": "spamguard has its own classifier; train it on your mailboxes",
    "milter_headers": "spamguard writes its own X-Spam headers",
}


def read(plan: Plan, paths: Sequence[Path]) -> None:
    files = list(dict.fromkeys(file for path in paths for file in files_in(path)))
    if not files:
        for path in paths:
            plan.note(Line.whole(path), "nothing was read", "there are no files of your own, as in local.d")
    plan.files.update(files)
    configuration = Configuration(plan, files)
    scored = {name: list(_symbols(section)) for name, section in configuration.sections.items()}
    scores = {
        symbol: node.get("weight") or node.get("score") for found in scored.values() for symbol, node in found
    }
    taken = multimap.read(plan, configuration, scores)
    dkim.read(plan, configuration)
    for name, section in configuration.sections.items():
        if name in ("multimap", "dkim_signing") or configuration.is_part_of_another(name):
            continue
        for symbol, node in scored[name]:
            if symbol not in taken:
                plan.leave_out(node.line, symbol, "it is not the symbol of an imported multimap")
        for key, node in section.keys.items():
            if not any(_symbols(Node(node.line, {key: node}))):
                with plan.trying(node.line, key):
                    _read_key(plan, configuration, name, key, node)
        if not isinstance(section.value, dict):
            plan.leave_out(section.line, name, "spamguard has no such setting")
    configuration.report_unread()


def _symbols(section: Node) -> Iterator[tuple[str, Node]]:
    """In groups.conf, metrics.conf and their like, at any depth."""
    for key, node in section.keys.items():
        if key not in ("symbol", "symbols"):
            yield from _symbols(node)
        elif "name" in node.keys:
            yield node.get("name"), node
        else:
            yield from (
                (name, one) for name, one in node.keys.items() if {"weight", "score"} & one.keys.keys()
            )


def _read_key(plan: Plan, configuration: Configuration, section: str, key: str, node: Node) -> None:
    if section == "options" and key in ("local_addrs", "local_networks"):
        for line, word in _networks(configuration, node):
            with plan.trying(line, word):
                plan.trust(line, network_of(word))
    elif section in ("metric", "metrics") and key == "actions":
        for inner, child in node.keys.items():
            with plan.trying(child.line, inner):
                _read_key(plan, configuration, key, inner, child)
    elif section == "actions" and (setting := _THRESHOLDS.get(key.replace(" ", "_"))):
        plan.report_threshold(node.line, key, node.text or node.get("score"), setting)
    elif section in ("actions", "metrics") and key == "subject":
        _read_tag(plan, configuration, node)
    else:
        raise UserError(_ADVICE.get(section, "spamguard has no such setting"))


def _networks(configuration: Configuration, node: Node) -> Iterator[tuple[Line, str]]:
    """They stand in a list, in one text with commas, or in a map."""
    for item in node.items:
        if item.text.startswith(("/", "$")) or "://" in item.text:
            yield from ((entry.line, entry.key) for entry in configuration.entries(item))
        else:
            yield from ((item.line, word) for word in item.text.replace(",", " ").replace(";", " ").split())


def _read_tag(plan: Plan, configuration: Configuration, node: Node) -> None:
    before, subject, after = node.text.partition("%s")
    if not subject or after.strip() or "%" in before:
        raise UserError("our tag is plain text before the subject; set marks.subject_tag yourself")
    plan.tag_subjects(node.line, before.strip())
    actions = configuration.sections["actions"].keys if "actions" in configuration.sections else {}
    if "rewrite_subject" not in {key.replace(" ", "_") for key in actions}:
        plan.note(node.line, "the subject tag", "all spam now gets it, though rewrite_subject had no score")
