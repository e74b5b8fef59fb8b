"""SpamAssassin's files: which there are, whose they are, and which of their lines are in force."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spamguard.errors import UserError
from spamguard.importing.plan import MAX_INCLUDE_DEPTH, Line, Plan, read_text
from spamguard.importing.spamassassin.expressions import is_true

# A user's file may lie this far below a folder such as /home or /var/vmail.
_USER_FILES = [f"{'*/' * depth}{folder}user_prefs" for depth in range(3) for folder in ("", ".spamassassin/")]
_DOMAIN = re.compile(r"(?:[a-z0-9-]+\.)+[a-z]{2,}")
_COMMENT = re.compile(r"(?<!\\)#.*")
_PLUGIN = "Mail::SpamAssassin::Plugin::"
# What a new installation loads. It is assumed where no .pre file tells.
_USUAL_PLUGINS = """AskDNS AutoLearnThreshold Bayes BodyEval Check DKIM DMARC DNSEval FreeMail HTMLEval
HTTPSMismatch HashBL HeaderEval ImageInfo MIMEEval MIMEHeader Pyzor Razor2 RelayEval ReplaceTags SPF SpamCop
URIDNSBL URIDetail URIEval VBounce WLBLEval WelcomeListSubject""".split()
_QUESTION = re.compile(r"\b(plugin|can|has)\s*\(\s*([\w:]+)\s*\)")
_FACTS = {"version": 4.000001, "perl_version": 5.036, "local_tests_only": 0.0}


class Directive(NamedTuple):
    line: Line
    key: str  # In lower case, and by its new name.
    value: str
    written: str  # The key, as the file spells it.

    @property
    def parts(self) -> tuple[str, str]:
        """The first word of its value, and the rest."""
        first, rest = (*self.value.split(None, 1), "", "")[:2]
        return first, rest

    @property
    def label(self) -> str:
        """With the first word of its value, which for a rule is the name."""
        return " ".join([self.written, *self.value.split()[:1]])


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    site = [] if path.name == ".spamassassin" else [*sorted(path.glob("*.pre")), *sorted(path.glob("*.cf"))]
    return [*site, *sorted({file for pattern in _USER_FILES for file in path.glob(pattern)})]


def is_personal(file: Path) -> bool:
    name = file.name.lower()
    is_named_so = "user_prefs" in name or ("pref" in name and file.suffix not in (".cf", ".pre"))
    return is_named_so or ".spamassassin" in file.parts or "@" in file.parent.name + name


def user_of(file: Path) -> str | None:
    """By the folders above it: ann/.spamassassin, example.com/ann or ann@example.com."""
    above = file.parent.parts
    if is_in_home := ".spamassassin" in above:
        above = above[: above.index(".spamassassin")]
    outer, name = ("", *above)[-2:]
    if "@" in name:
        return name
    if _DOMAIN.fullmatch(outer.lower()):
        return f"{name}@{outer}"
    return name if is_in_home else None


def _by_new_name(text: str) -> str:
    return text.lower().replace("whitelist", "welcomelist").replace("blacklist", "blocklist")


class Reader:
    """Follows `include` and `if`, as SpamAssassin 4 does."""

    def __init__(self, plan: Plan, files: Sequence[Path]) -> None:
        self._plan = plan
        is_told = any(file.name == "init.pre" for file in files)
        self._plugins = set() if is_told else {_by_new_name(_PLUGIN + name) for name in _USUAL_PLUGINS}

    def read(self, file: Path) -> list[Directive]:
        return list(self._read(Line.whole(file), read_text(file), ()))

    def _read(self, file: Line, text: str, above: tuple[Path, ...]) -> Iterator[Directive]:
        conditions: list[tuple[int, bool | None]] = []  # Each one's line, and None if we cannot tell.
        for directive in _directives(file, text):
            line, key, value, _ = directive
            if key in ("if", "ifplugin"):
                conditions.append((line.number, self._holds(value if key == "if" else f"plugin({value})")))
            elif key in ("else", "endif") and conditions:
                number, holds = conditions.pop()
                if key == "else":
                    conditions.append((number, None if holds is None else not holds))
            elif unmet := [one for one in conditions if not one[1]]:
                number, holds = unmet[0]
                why = "cannot be decided here" if holds is None else "rules it out"
                self._plan.leave_out(line, directive.written, f"the condition on line {number} {why}")
            elif key == "include":
                yield from self._included(directive, (*above, file.path))
            else:
                if key in ("loadplugin", "tryplugin") and value:
                    self._plugins.add(_by_new_name(value.split()[0]))
                yield directive

    def _included(self, directive: Directive, above: tuple[Path, ...]) -> Iterator[Directive]:
        line = directive.line
        # For a user, ~ is the folder that holds .spamassassin.
        name = re.sub(r"^~(?=/)", "..", directive.value) if is_personal(line.origin) else directive.value
        with self._plan.reading(line, directive.label):
            # Unlike Path's methods, these do not raise for a loop of links or too long a name.
            path = Path(os.path.realpath(line.path.parent / name))
            for file in sorted(path.glob("*.cf")) if os.path.isdir(path) else [path]:  # noqa: PTH112
                if file in above or len(above) > MAX_INCLUDE_DEPTH:
                    raise UserError("the files include each other without end")
                if is_personal(file) and not is_personal(line.origin):
                    raise UserError("that is a user's file; import it by itself")
                yield from self._read(Line(file, 0, line.origin), read_text(file), above)

    def _holds(self, condition: str) -> bool | None:
        def answer(question: re.Match[str]) -> str:
            name = _by_new_name(question[2])
            if question[1] != "plugin":
                name = name.rpartition("::")[0]  # The module is taken to be recent enough to have it.
            return str(int(name in self._plugins or name == "mail::spamassassin::conf"))

        try:
            return is_true(_QUESTION.sub(answer, condition), _FACTS)
        except UserError:
            return None


def _directives(file: Line, text: str) -> Iterator[Directive]:
    for number, written in enumerate(text.split("\n"), 1):
        if words := _COMMENT.sub("", written).replace("\\#", "#").strip().split(None, 1):
            key = _by_new_name(words[0]).replace("-", "_")
            yield Directive(file._replace(number=number), key, "".join(words[1:]), words[0])
