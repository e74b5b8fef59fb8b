"""The keys that Rspamd's dkim_signing signs with."""

import re
from collections.abc import Iterator
from pathlib import Path

from spamguard.checks.authentication.results import domain_name
from spamguard.errors import UserError
from spamguard.importing.plan import Line, Plan, SigningKey, matching_paths, read_text
from spamguard.importing.rspamd.files import Configuration, MapEntry
from spamguard.importing.rspamd.ucl import Node
from spamguard.signing import fields

_DEFAULT_SELECTOR, _DEFAULT_PATH = "dkim", "/var/lib/rspamd/dkim/$domain.$selector.key"
_USED = {"domain", "selector", "path", "selector_map", "path_map", "try_fallback", "enabled"}
_ELSEWHERE = ("use_redis", "use_vault")
_REASONS = {
    "sign_networks": "to sign a network's mail, name it in outgoing.networks, if it passes on no other mail",
    **dict.fromkeys(["key_table", "signing_table"], "take each key over with `spamguard dkim create --key`"),
}


def read(plan: Plan, configuration: Configuration) -> None:
    if not (section := configuration.sections.get("dkim_signing")):
        return
    is_off = not section.is_on("enabled", default=True)
    if is_off or any(map(section.is_on, _ELSEWHERE)):
        reason = "signing is turned off" if is_off else "only keys in files are read"
        plan.leave_out(section.line, "dkim_signing", reason)
        return
    for key, node in section.keys.items():
        if key not in _USED:
            plan.leave_out(node.line, key, _REASONS.get(key, "spamguard decides by itself what to sign"))
    for line, domain, selector, path in _keys(plan, configuration, section):
        with plan.trying(line, f"the key {selector} of {domain}"):
            if "." not in (name := domain_name(domain)) or not domain_name(f"{selector}._domainkey.{name}"):
                raise UserError("that is no domain and selector")
            file = configuration.find(_filled(path, domain, selector), line)
            algorithm, private = fields.from_file(read_text(file).encode(errors="replace"))
            plan.keys.append(SigningKey(line, name, selector.lower(), algorithm, private))


def _keys(plan: Plan, configuration: Configuration, section: Node) -> Iterator[tuple[Line, str, str, str]]:
    """Each one's domain, selector and path. The maps fill in what a domain's own section leaves unsaid."""

    def mapped(key: str) -> dict[str, MapEntry]:
        entries = configuration.entries(section.keys[key]) if key in section.keys else ()
        return {entry.key.lower(): entry for entry in entries}

    selectors, paths = mapped("selector_map"), mapped("path_map")
    selector, path = section.get("selector", _DEFAULT_SELECTOR), section.get("path", _DEFAULT_PATH)
    own = section.keys["domain"].keys if "domain" in section.keys else {}
    domains = {name: Node(entry.line, {}) for name, entry in (paths | selectors).items()}
    domains |= {name.lower(): node for name, node in own.items()}
    if section.is_on("try_fallback", default=True):
        line = section.keys.get("path", section).line
        if "$domain" not in _filled(path, "$domain", selector):
            plan.leave_out(line, "path", "it names no domain; use `spamguard dkim create DOMAIN --key`")
        elif found := _domains_with_keys(configuration.places(_filled(path, "*", selector), line)):
            domains = {name: Node(line, {}) for name in found} | domains
        elif not domains:
            plan.leave_out(line, "path", f"no key is found at {path}; is its folder readable?")
    for domain, node in domains.items():
        several = node.keys["selectors"].items if "selectors" in node.keys else []
        for one in [node, *several] if {"selector", "path"} & node.keys.keys() or not several else several:
            yield (
                one.line,
                domain,
                one.get("selector") or (selectors[domain].value if domain in selectors else selector),
                one.get("path") or (paths[domain].value if domain in paths else path),
            )


def _filled(template: str, domain: str, selector: str) -> str:
    values = {"domain": domain, "selector": selector}
    return re.sub(r"\$\{?(domain|selector)\}?", lambda found: values[found[1]], template)


def _domains_with_keys(patterns: list[Path]) -> list[str]:
    for pattern in patterns:
        shape = re.escape(str(pattern)).replace(r"\*", r"([^/]+\.[^/]+)", 1).replace(r"\*", r"\1")
        if found := [
            match[1] for file in matching_paths(pattern) if (match := re.fullmatch(shape, str(file)))
        ]:
            return found
    return []
