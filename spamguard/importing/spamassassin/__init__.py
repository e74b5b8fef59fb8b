"""Reading SpamAssassin's configuration: the site's files first, and then each user's by itself."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from spamguard.errors import UserError
from spamguard.importing.conditions import needed_rules
from spamguard.importing.plan import Line, Network, Plan, check_trustworthy, network_of
from spamguard.importing.spamassassin import lists, rules
from spamguard.importing.spamassassin.files import Directive, Reader, files_in, is_personal, user_of
from spamguard.settings.owners import user_typed

_NETWORKS = ("trusted_networks", "internal_networks")
_SHORT_NETWORK = re.compile(r"((?:\d+\.){0,2}\d+)(?:\.?/(\d+)|\.)")
_TEMPLATE_TAG = r"_[A-Z]+(?:\([^)]*\))?_"
_REASONS = {
    "loadplugin|tryplugin": "spamguard has no plugins",
    ".*bayes.*|.*auto_?learn.*": "spamguard has its own classifier; train it on your mailboxes",
    "(un)?def_.*": "it gives a few points, and our allow list settles the verdict",
    "welcomelist_uri_host": "anybody can link to a host, so a link earns nothing here",
    "report_safe": "spamguard never wraps a message",
    "(add|remove|clear)_headers?|.*report.*": "spamguard writes its own X-Spam headers",
    "lang": "lines for one language are not read",
    "msa_networks": "see outgoing.networks",
    ".*": "spamguard has no such setting",
}


def read(plan: Plan, paths: Sequence[Path], user: str | None, domain: str | None) -> None:
    files = list(dict.fromkeys(file for path in paths for file in files_in(path)))
    if not files:
        raise UserError(f"There is no .cf file and no user_prefs in {', '.join(map(str, paths))}")
    files.sort(key=lambda file: file.suffix != ".pre")  # They load the plugins that the others ask for.
    reader, by_user = Reader(plan, files), _by_user(plan, files, user, domain)
    site = rules.Rules(plan)
    every = {name: rules.Rules(plan, name, site) if name else site for name in by_user}
    for name, own_files in by_user.items():
        directives = []
        for file in own_files:
            plan.files.add(file)
            with plan.reading(Line.whole(file), "the whole file"):
                directives += reader.read(file)
        _read_owner(plan, directives, name, every[name])
    kept = needed_rules({name: rule.table for name, rule in plan.rules.items()})
    plan.rules = {name: rule for name, rule in plan.rules.items() if name in kept}
    for one in every.values():
        one.report(kept)


def _by_user(
    plan: Plan, files: list[Path], user: str | None, domain: str | None
) -> dict[str | None, list[Path]]:
    """The site's come first, under None."""
    personal = list(filter(is_personal, files))
    if user and len({file.parent for file in personal}) > 1:
        raise UserError("These are several users' files: import them without --user, or one at a time")
    # With --user all is the user's, unless the site's files and the user's are plainly both there.
    site_folders = {file.parent for file in files if file.name == "local.cf" and personal}
    by_user: dict[str | None, list[Path]] = {None: []}
    for file in files:
        if file not in personal and (not user or file.parent in site_folders):
            by_user[None].append(file)
            continue
        with plan.trying(line := Line.whole(file), "the whole file"):
            if not (name := user or user_of(file)):
                raise UserError("its path does not tell whose it is; name the user with --user")
            name = user_typed(
                plan.settings, f"{name}@{domain}" if domain and "@" not in name else name, "user"
            )
            by_user.setdefault(name, []).append(file)
            if "@" not in name:
                plan.note(
                    line, f"the login {name}", "it holds where spamc names that login; else give --domain"
                )
    return by_user


def _read_owner(plan: Plan, directives: list[Directive], user: str | None, own_rules: rules.Rules) -> None:
    own_lists = lists.ListDirectives(plan, user)
    networks: dict[str, list[tuple[Line, str]]] = {key: [] for key in _NETWORKS}
    for directive in directives:
        line, key, value, written = directive
        # What follows an unknown key is not shown: it may be a password.
        with plan.trying(line, directive.label if key in rules.KEYS else written):
            if key in rules.KEYS:
                own_rules.read(directive)
            elif key in lists.KEYS:
                own_lists.read(directive)
            elif key in ("required_score", "required_hits"):
                plan.report_threshold(
                    line, written, value, f'[user."{user}"] tag_at' if user else "policy.tag_at"
                )
            elif key != "rewrite_header" and key.removeprefix("clear_") not in networks:
                raise UserError(next(text for keys, text in _REASONS.items() if re.fullmatch(keys, key)))
            elif user:
                raise UserError("in spamguard this is set for the whole site, and not by a user")
            elif key == "rewrite_header":
                _read_tag(plan, directive)
            elif key in networks:
                networks[key] += [(line, word) for word in value.split()]
            else:
                for earlier, word in networks[cleared := key.removeprefix("clear_")]:
                    plan.leave_out(earlier, word, f"{line} undoes it")
                networks[cleared] = []
    own_rules.translate()
    own_lists.translate(own_rules)
    for words in networks.values():
        _trust(plan, words)


def _read_tag(plan: Plan, directive: Directive) -> None:
    header, text = directive.parts
    if header.lower() != "subject":
        raise UserError("spamguard tags only the subject")
    plan.tag_subjects(directive.line, tag := " ".join(_without_templates(text).split()))
    if tag != " ".join(text.split()):
        plan.note(
            directive.line, "the subject tag", f"it is plain text here, so {text} became {tag or 'none'}"
        )


def _without_templates(text: str) -> str:
    """[SPAM _SCORE_] becomes [SPAM], and SPAM (_SCORE_/_REQD_) becomes SPAM."""
    tags = rf"[ :=]*{_TEMPLATE_TAG}(?:/{_TEMPLATE_TAG})?"
    return re.sub(rf"\({tags}\)|\[{tags}\]|{tags}", "", text)


def _trust(plan: Plan, words: list[tuple[Line, str]]) -> None:
    """The first entry that covers a host decides, and one that begins with ! excludes it."""
    excluded: list[Network] = []
    for line, word in words:
        with plan.trying(line, word):
            parts = _networks_in(word.removeprefix("!"))
            if word.startswith("!"):
                excluded += parts
                continue
            for part in parts:
                check_trustworthy(part)
            for hole in excluded:
                parts = [rest for part in parts for rest in _without(part, hole)]
            for part in parts:
                plan.trust(line, part)


def _networks_in(word: str) -> list[Network]:
    """Also 192.168. and 10.0.1/24, and a range."""
    if short := _SHORT_NETWORK.fullmatch(word):
        octets = short[1].split(".")
        word = f"{'.'.join([*octets, '0', '0', '0'][:4])}/{short[2] or 8 * len(octets)}"
    first, dash, last = word.partition("-")
    if not dash:
        return [network_of(word)]
    try:
        return list(ipaddress.summarize_address_range(network_of(first)[0], network_of(last)[0]))
    except (TypeError, ValueError):
        raise UserError("that is no range of addresses") from None


def _without(network: Network, hole: Network) -> Iterable[Network]:
    if network.version != hole.version or not network.overlaps(hole):
        return [network]
    return sorted(network.address_exclude(hole)) if hole.prefixlen > network.prefixlen else []  # type: ignore[arg-type]
