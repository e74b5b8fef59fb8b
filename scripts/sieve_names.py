"""Writes the folder names that `train` knows into Dovecot's script: `python scripts/sieve_names.py`."""

from pathlib import Path

from spamguard.mailboxes.stored import ROLES, FolderRole

SCRIPT = Path(__file__).parent.parent / "config/dovecot/report.sieve"
_START, _END = "# Names, from spamguard/mailboxes/stored.py.\n", "# End of the names.\n"
_PER_LINE = 6


def _patterns(name: str) -> list[str]:
    """Sieve ignores the case of ASCII letters only."""
    spellings = {text.encode().lower().decode() for text in (name, name.capitalize(), name.title())}
    return sorted(spelling.replace(" ", "[ _-]") for spelling in spellings)


def _assignments(role: FolderRole) -> str:
    """A Sieve string cannot be folded, so each line adds to the last."""
    variable = role.name.lower()
    patterns = [pattern for name in ROLES if ROLES[name] is role for pattern in _patterns(name)]
    first, *rest = ("|".join(patterns[at : at + _PER_LINE]) for at in range(0, len(patterns), _PER_LINE))
    values = [first, *(f"${{{variable}}}|{row}" for row in rest)]
    return "".join(f'set "{variable}" "{value}";\n' for value in values)


def renewed(script: str) -> str:
    names = "".join(map(_assignments, sorted(set(ROLES.values()))))
    return script.partition(_START)[0] + _START + names + _END + script.partition(_END)[2]


if __name__ == "__main__":
    SCRIPT.write_text(renewed(SCRIPT.read_text("utf-8")), "utf-8")
