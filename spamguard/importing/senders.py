"""Addresses with wildcards, as list entries that cover the same senders."""

import re

from spamguard.errors import UserError


def entry_for(pattern: str) -> str:
    """To our lists, *@example.com has the subdomains too, and ?*@example.com has not."""
    pattern = re.sub(r"\*+", "*", pattern.lower())
    if top_level := re.fullmatch(r"(?:\*@)?(\*\.[\w-]+)", pattern):
        return top_level[1]
    if pattern.startswith("@") or not {"@", "*"}.intersection(pattern):
        domain = pattern.lstrip("@.")
        raise UserError(
            f"as it is written, it matches no address; for the whole domain, list {domain} yourself"
        )
    if "@" not in pattern and "." in pattern:  # We would take it for a domain.
        if not pattern.startswith("*") and not pattern.endswith("*"):
            raise UserError("it does not say where the @ stands")
        pattern = f"*@{pattern}" if pattern.startswith("*") else f"{pattern}@*"
    return f"?{pattern}" if pattern.startswith("*@") else pattern
