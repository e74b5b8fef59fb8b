"""Whatever the code below the console may put on a page has its Chinese. Others' words stay as they are."""

import ast
import re
import tomllib
from itertools import combinations
from pathlib import Path
from string import Formatter
from types import SimpleNamespace

import pytest

import spamguard
from spamguard.checks.phishing import sender
from spamguard.classifier.habits import habits
from spamguard.console import translation
from spamguard.console.language import CATALOGUES, Language
from spamguard.console.translation import to_chinese
from spamguard.message.parse import parse

ROOT = Path(spamguard.__file__).parent
TEMPLATES = [
    item for path in translation.CATALOGUES for item in tomllib.loads(path.read_text("utf-8")).items()
]
OWN_TEXTS = [key for path in CATALOGUES.glob("*.toml") for key in tomllib.loads(path.read_text("utf-8"))]

# The parts whose words can reach a page: as a reason, an error, or a line of the site's health.
SOURCES = """
    aliases checks child classifier console containers db dns history images pipeline quarantine settings smtp
    status daemon/aliases.py daemon/health.py daemon/pool.py daemon/reload.py home.py logins.py reports.py
    message/phrases.py message/record.py training/upkeep.py
""".split()
ONLY_FOR_COMMANDS = {ROOT / "status/chain.py", ROOT / "status/probe_messages.py", ROOT / "db/copying.py"}
# Calls whose texts are for the log, the manual, a command, the database or a peer.
NOT_FOR_PAGES = re.compile(
    r"log\.\w+|re\.\w+|Meta|Store|Title|table|tables|named_tables|Reply|_DigestTexts|.*\.(split|execute\w*|stream|take)"
    r"|AssertionError|RuntimeError"
)
NOT_A_SENTENCE = re.compile(
    r"^\d\.\d\.\d |^SELECT |^[A-Z]{4,} [A-Z(]|\b(SET|IN|AS|AND|IS|JOIN)\b|= \?|^(\w+, )+\w+$"
)
NEVER_SHOWN = (  # By their starts.
    # Keys, data, and other programs' words.
    "replies to free mail", "adobe, airbnb", "invalid ", "Some text", "link from", "Received: ",
    "{} with {} id", "STATUS=", "(?x)",
    # Caught, or only logged.
    "the policy is too long", "no answer for _dmarc", "a file in a disk image", "it cannot check passwords",
    "earlier logins", "A message could not be read",
    # For the commands, the manual and programs.
    "would cost the others", "calls ", "Not changed: a password", "| Key |", "# Settings", "Ask from this",
    # Translated in pieces, or by a wider template.
    "{}: cannot include", "text or a list", "a list or a table", "answered RSET", "answered DATA",
    "{} message was ", "Too many wrong passwords",
)  # fmt: skip

SAMPLES = {"": "X1", "word": "X2", "number": "+1.5", "quoted": "'X3'", "ours": "X4", "known": "no model"}


def sentences(node, least_words=3):
    """Each literal in the code, as its pieces between the holes."""
    match node:
        case ast.Expr(ast.Constant()) | ast.Assert():
            return
        case ast.Call(function) if NOT_FOR_PAGES.fullmatch(ast.unparse(function)):
            return
        case ast.Raise() | ast.Call(ast.Name("Finding")):
            least_words = 2
        case ast.Constant(str()) | ast.JoinedStr():
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
            text = re.sub(r"\{[^{}]*\}", "{}", text).strip()
            words = re.findall(r"(?<!\S)(?:[A-Za-z][a-z']*[,;:.]?|\{\})(?!\S)", text)
            if len(words) >= least_words and set(words) != {"{}"} and not NOT_A_SENTENCE.search(text):
                yield text
            return
    for child in ast.iter_child_nodes(node):
        yield from sentences(child, least_words)


def without_chinese(code):
    """A sentence may be built in pieces, and a template may spell out what the code has a hole for."""
    keys = "\n".join(re.sub(r"\{+[^{}]*\}+", "{}", key) for key in [*dict(TEMPLATES), *OWN_TEXTS])
    found = set(sentences(ast.parse(code)))
    return {text for text in found if not re.search(_with_any_holes(text), keys)}


def _with_any_holes(text):
    return ".*".join(re.escape(piece.strip()) for piece in text.split("{}"))


def test_every_reason_and_error_has_its_chinese():
    """If this fails, add a template to the zh.toml beside the code, or else list the text in NEVER_SHOWN."""
    paths = [
        path for name in SOURCES for path in ([ROOT / name] if "." in name else (ROOT / name).rglob("*.py"))
    ]
    lacking = {
        text: path
        for path in set(paths) - ONLY_FOR_COMMANDS
        for text in without_chinese(path.read_text("utf-8"))
    }
    assert {text: str(path) for text, path in lacking.items() if not text.startswith(NEVER_SHOWN)} == {}
    assert [start for start in NEVER_SHOWN if not any(text.startswith(start) for text in lacking)] == []


def test_a_new_reason_or_error_would_be_noticed():
    code = 'Finding("ODD", 1, f"{host} smells"); log.info("it is only logged")\nraise UserError("too odd")'
    assert without_chinese(code) == {"{} smells", "too odd"}


@pytest.mark.parametrize("place", ["", '/etc/spamguard.toml: [rule."a"]: '])
def test_each_template_is_the_one_that_its_english_finds(place):
    wrong = []
    for english, chinese in TEMPLATES:
        holes = {name: kind for _, name, kind, _ in Formatter().parse(english) if name}
        assert holes.keys() == {name for _, name, _, _ in Formatter().parse(chinese) if name}, english
        text = "".join(
            literal + (SAMPLES[kind] if name else "") for literal, name, kind, _ in Formatter().parse(english)
        )
        wanted = chinese.format_map(
            {name: SAMPLES[kind].replace("no model", "尚无模型") for name, kind in holes.items()}
        )
        found = to_chinese(place + text)
        # The place may be taken for a part of the first hole.
        if re.sub(r'/etc/spamguard.toml(: |：)\[rule."a"\](: |：)', "", found) != wanted:
            wrong.append((english, found))
    assert wrong == []
    assert len(dict(TEMPLATES)) == len(TEMPLATES)


def test_every_list_of_facts_about_a_sender():
    mail = SimpleNamespace(author=SimpleNamespace(site="1.2"), reply_to=SimpleNamespace(site="3.4"))
    for reason, facts in (
        (sender.reason_for, sender.FOR_SENDER),
        (sender.reason_against, sender.AGAINST_SENDER),
    ):
        for count in range(1, len(facts) + 1):
            for some in combinations(facts, count):
                assert not re.search("[a-z]", to_chinese(reason(mail, list(some))))


def test_every_habit():
    raw = b"From: a@example.com\nReply-To: b@example.com\nSubject: Hi\n\nSee http://example.com/"
    assert [label for label in habits(parse(raw)) if to_chinese(label) == label] == []


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ('rule "no model" +2, rule "{0}" -1 and 3 more; limited to +10',
         "规则“no model” +2，规则“{0}” -1，另有 3 项；总分限制为 +10"),
        ('"a file is damaged" +2, "x is on the block list of site" +1',
         "“a file is damaged” +2，“x is on the block list of site” +1"),
        ("'a file is damaged' in \"it's.zip\" has macros", "\"it's.zip\" 中的 'a file is damaged' 含有宏"),
        ("a file is encrypted; a file is damaged", "有文件已加密；有文件已损坏"),
        ("example.com is on the block list of user:site", "example.com 在用户“site”的黑名单中"),
        ("clamd at /run/\udcff: Connection refused", "/run/\ufffd 上的 clamd：连接被拒绝"),
        ("it is new; and nobody has said: why", "it is new; and nobody has said: why"),
        ("", ""),
    ],
)  # fmt: skip
def test_only_our_words_are_translated(english, chinese):
    assert (Language("zh").translate(english), Language("en").translate(english)) == (chinese, english)


def test_the_work_on_one_text_is_bounded(monkeypatch):
    calls, translated = [], translation._translated
    monkeypatch.setattr(translation, "_translated", lambda *given: calls.append(1) or translated(*given))
    text = "it a: no model; no model, no model and " * 1000 + "x"
    assert to_chinese(text) == text
    assert len(calls) <= 3 * translation.MAX_MATCHES
