"""Writes spamguard/message/confusables.py: `python scripts/confusables.py confusables.txt`.

The file is at https://www.unicode.org/Public/security/latest/confusables.txt.
"""

import re
import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

TABLE = Path(__file__).parent.parent / "spamguard/message/confusables.py"
HEADING = """\
\"""Letters that look like those of ASCII. Written by scripts/confusables.py: do not edit.

Derived from confusables.txt {version} (Unicode Technical Standard #39) and the names of the characters.
Copyright Unicode, Inc., under the Unicode License: https://www.unicode.org/license.txt
\"""

CONFUSABLES = {{
"""

_ONE_FOR_ONE = re.compile(r"^(\w+) ;\t(\w+)(?: 03[0-6]\w)* ;", re.MULTILINE)  # Strokes and accents aside.
_LATIN_NAME = re.compile(
    r"LATIN (?:LETTER SMALL CAPITAL|SMALL CAPITAL LETTER|(?:SMALL|(CAPITAL)) LETTER) ([A-Z])(?: WITH .*)?"
)


def by_name(character: str) -> str:
    """Small capitals and hooked letters are readable, though nobody would confuse them with plain ones."""
    named = _LATIN_NAME.fullmatch(unicodedata.name(character, ""))
    return "" if not named else named[2] if named[1] else named[2].lower()


def is_wanted(character: str) -> bool:
    """A letter or digit beyond Latin-1 that normalising leaves alone, and is not written in East Asia."""
    return (
        character > "\xff"
        and unicodedata.category(character) in ("Lu", "Ll", "Lo", "Nd")
        and unicodedata.is_normalized("NFKD", character)
        and unicodedata.east_asian_width(character) != "W"
    )


def main() -> None:
    source = Path(sys.argv[1]).read_text("utf-8")
    prototypes = {chr(int(code, 16)): chr(int(like, 16)) for code, like in _ONE_FOR_ONE.findall(source)}
    table: dict[str, list[str]] = defaultdict(list)
    for character in filter(is_wanted, map(chr, range(sys.maxunicode + 1))):
        if letter := by_name(character) or by_name(prototypes.get(character, character)):
            # The standard has one prototype for I and l.
            is_capital_i = letter == "l" and character.isupper()
            table["I" if is_capital_i else letter].append(character)
    lines = [HEADING.format(version=re.findall(r"Version: (\S+)", source)[0])]
    for letter, characters in sorted(table.items()):
        # Right-to-left letters would turn the line round in an editor.
        spelled = (ascii(one)[1:-1] if unicodedata.bidirectional(one) != "L" else one for one in characters)
        lines.append(f'    "{letter}": "{"".join(spelled)}",\n')
    TABLE.write_text("".join(lines) + "}\n", "utf-8")


if __name__ == "__main__":
    main()
