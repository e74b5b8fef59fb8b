"""Other programs' files: SpamAssassin's and Rspamd's configuration, and the mail server's alias tables."""

import json
import re
import tempfile
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from spamguard.aliases.syntax import NO_MAILBOX, SEPARATOR, TableReader
from spamguard.aliases.table import MAX_STEPS, AliasTable
from spamguard.errors import UserError
from spamguard.importing import rspamd, spamassassin
from spamguard.importing.changes import Changes
from spamguard.importing.plan import Line, Plan, matching_paths, read_text
from spamguard.importing.rspamd import ucl
from spamguard.importing.settings_file import SettingsFile
from spamguard.importing.spamassassin.expressions import is_true
from spamguard.settings import Settings
from spamguard.settings.aliases import AliasTableSettings
from spamguard.site import settings_of
from tests.fuzz import ODD_TEXT, target
from tests.support.importing import write


@contextmanager
def _confined_folder():
    """An input may name any path, and only those in this folder are read."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()

        def is_inside(path):
            return path.is_relative_to(folder) and ".." not in path.parts

        def read(path):
            return read_text(path if is_inside(path) else folder / "absent")

        def matching(pattern):
            return matching_paths(pattern) if is_inside(pattern) else []

        with (
            patch.multiple(spamassassin.files, read_text=read),
            patch.multiple(rspamd.files, read_text=read, matching_paths=matching),
            patch.multiple(rspamd.dkim, read_text=read, matching_paths=matching),
        ):
            yield folder


def _imports(read, files):
    """No line spoils the import of the others, the settings stay valid, and a second import changes none."""
    with _confined_folder() as folder:
        paths, settings = [write(folder / "old", files)], folder / "settings.toml"
        plan = Plan(Settings(), own_rules=())
        read(plan, paths)
        Changes(plan, paths, file := SettingsFile(settings), None)
        settings.write_text(text := file.checked_text())
        settings_of(**tomllib.loads(text))
        Changes(plan, paths, file := SettingsFile(settings), None)
        assert file.checked_text() == text


@target(
    [
        b"whitelist_from *@a.example ann@b.example\nblacklist_from spam?.example\n"
        b"unwhitelist_from *@a.example\n"
        b"whitelist_from_rcvd a@c.example c.example\n"
        b"all_spam_to b@example.com\nblacklist_uri_host d.example\n",
        b"trusted_networks !10.1/16 10. 192.0.2.1-192.0.2.9 ::1\nrewrite_header Subject [SPAM _SCORE_]\n",
        b"header __A Subject =~ /^cheap\\s+(pills|\\xe5\\x8f\\x91){1,2}$/i\nbody B m{[a-z\\h]+ x}x\n"
        b"uri C /a/\n"
        b"header D From:addr !~ /a/ [if-unset: a]\nheader E exists:X-A\nscore B 1 2 3 4\ndescribe B Text\n"
        b"meta F (__A && !B) || (C + D + E >= 2)\nscore F (0.5)\ntflags B multiple\n",
        b"ifplugin Mail::SpamAssassin::Plugin::DKIM\nif (version >= 3.4)\nrawbody A /a/s\nelse\nfull A /b/\n"
        b"endif\nendif\ninclude other.inc\nrequired_score 5\n",
    ],
    ODD_TEXT
    + b"|\\|/|(|)|[|]|{9999}|(?i)|(?<!a)|\\x{ff}|*|?|!|&&|+|'|\"|\nmeta B F|\nscore B |nan|1e999|%|:raw|ALL",
)
def spamassassin_file(data):
    _imports(
        lambda plan, paths: spamassassin.read(plan, paths, None, None),
        {"local.cf": data, "other.inc": "body G /g/", "ann@example.com/user_prefs": data},
    )


@target([b"(A && !B) || 2 >= 1.5", b"!(A == B) && (B || A < 3)"], b"(|)|!|&&|A|B|0|9| |<|==|-|.")
def spamassassin_condition(data):
    """It is refused, or has the opposite value when it is negated."""
    text, numbers = data.decode(errors="surrogateescape"), {"A": 1.0, "B": 0.0}
    with suppress(UserError):
        assert is_true(text, numbers) != is_true(f"!({text})", numbers)


@target(
    [
        b'A { type = "from"; map = "$LOCAL_CONFDIR/local.d/a.map"; filter = "email:domain"; score = 2; }\n'
        b'B { type = header; header = Subject; regexp = true; map = ["/pills/i"]; action = "reject" }\n'
        b'C { type = "ip"; prefilter = true; action = accept; map = ["192.0.2.0/24"] }\n'
        b'\f\f\fa.example\n"b c" A:2 # Note\n/^a.*@b$/i\n',
        b'symbols { "A" { weight = 1.5 } }\n.include(try=true) "$CURDIR/a.map"\n'
        b'\freject = 15; subject = "[SPAM] %s"\flocal_addrs = "10.0.0.0/8, ::1"\fa { type = url; map = [a] }'
        b'\fselector = s; path = "$CURDIR/$domain.key"; domain { a.example { selectors [ { path = a } ] } }',
    ],
    ODD_TEXT
    + b"|{|}|[|]|;|\"|'|\\|\\ud800|\\u0000|/|*|**|$|nan|1e999|regexp;|glob;|type = rcpt;|type = content;|"
    b"type = filename;|filter = |multi = true;|symbols = [A];|require_symbols = |\f",
)
def rspamd_files(data):
    """Form feeds part the files."""
    names = ["multimap.conf", "actions.conf", "options.inc", "a.map", "dkim_signing.conf"]
    _imports(
        rspamd.read, {f"local.d/{name}": text for name, text in zip(names, data.split(b"\f"), strict=False)}
    )


def _plain(node):
    if isinstance(node.value, dict):
        return {key: _plain(child) for key, child in node.value.items()}
    return node.value if isinstance(node.value, str) else list(map(_plain, node.value))


@target(
    [
        b'a = 1; b "c" d { e: [f, \'g\', {h = "\\u4e2d"}] } # i\n'
        b'/* /* j */ */ k = <<EOD\nl\nEOD\n.include "m"\na 2'
    ],
    ODD_TEXT + b"|{|}|[|]|;|,|\"|'|\\|/*|*/|<<A\n|\nA\n|${|.a(",
)
def ucl_text(data):
    """It is refused in one line, or its tree is the same when written as JSON, which is UCL too."""

    def read(text):
        return _plain(ucl.parse(text, Line(Path("a"), 0, Path("a")), lambda line, *_: ucl.Node(line, {})))

    with suppress(UserError):
        tree = read(data.decode(errors="replace"))
        assert read(json.dumps(tree, ensure_ascii=False)) == tree


@target(
    [
        b"info@a.example ann, Bob <bob@b.example>\n  carl+x@a.example # Note\n"
        b"@c.example @a.example\nann ann, dan\n",
        b'root: ann, \\root, "|/bin/a b", /dev/null (Note)\n'
        b'"a b": root\nann: :include:/list\nbob: info@a.example\n',
    ],
    ODD_TEXT + b'|@|:|,|"|\\|(|)|<|>|+|\n |ann|root|@a.example|:include:/list|\x7c|xn--',
)
def alias_table(data):
    """Every entry leads somewhere, the way there ends, and a copy is sent only to a plain address."""
    text = data.decode(errors="replace")
    entries = TableReader(lambda path: "bob\n:include:/list\n" + text[-40:], joins_repeats=False).read(text)
    settings = AliasTableSettings(mydestination=("a.example",), authoritative=True)
    table = AliasTable([entries], settings, ["a.example"])
    assert all(table.faults())
    for name, targets in [*entries.virtual.items(), *entries.local.items()][:20]:
        assert name and all(targets.split(SEPARATOR))
        address = f"x{name}" if name.startswith("@") else name
        ends = table.destinations(address)
        assert 0 < len(ends) <= MAX_STEPS and table.user(address) != NO_MAILBOX
        assert all(re.fullmatch(r"[!-;=?-~]+", end) for end in ends[:20] if table.can_be_sent_to(end))
