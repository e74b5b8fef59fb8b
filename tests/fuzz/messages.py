"""A message: reading and judging it, marking it, and listing its zips."""

import email
import io
import math
import re
import tempfile
import zipfile
from base64 import encodebytes
from functools import cache
from pathlib import Path
from urllib.parse import quote

import msgspec

from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import signs_in
from spamguard.checks.phishing.sender import facts_about
from spamguard.envelope import Envelope
from spamguard.home import Home
from spamguard.images import images_in
from spamguard.message.edit import mbox_line_as_field, split_separator
from spamguard.message.files import zip_names
from spamguard.message.found_links import MAX_LINKS
from spamguard.message.links import hosts_of, shortened_link
from spamguard.message.parse import MAX_TEXT_CHARACTERS, parse
from spamguard.message.record import Message
from spamguard.message.redirects import destination, unwrapped
from spamguard.message.styles import read_sheet, read_style
from spamguard.outcome import verdict_headers
from spamguard.pipeline import Pipeline
from spamguard.servers.pipe import mark_stored
from spamguard.settings import MarkSettings
from spamguard.site import load_settings
from spamguard.verdict import Action, Summary, Verdict
from tests.fuzz import MAIL, ODD_TEXT, target
from tests.programs import spamguard
from tests.support.message.samples import entity, multipart
from tests.support.policy.marking import edits


def _zip(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "text")
    return file.getvalue()


ZIPS = [_zip("a.txt"), _zip("dir/发票.exe", "mimetype"), b"MZ" + _zip("a.js")]
PAGE = (
    "<style>.a{display:none}@media x{#b{color:#fff}}</style><p class=a>a<font color=white>b</font>"
    '<a href="http://a.example@xn--80ak6aa92e.com/">www.paypal.com</a><form><input type=password></form>'
)
BUILT = [
    b"From: PayPal <a@b.example>\nReply-To: c@gmail.com\n" + entity(PAGE, "text/html"),
    b"Subject: =?gb2312?B?xOO6ww==?=\n" + entity("发票 优惠".encode("gbk"), "text/plain; charset=gb2312"),
    multipart(
        entity(encodebytes(ZIPS[1]), "a/b; name*0*=utf-8''%e5; name*1=.zip", "base64"),
        entity(entity("caf=E9 v i a g r a", encoding="quoted-printable"), "message/rfc822"),
        entity("begin 644 a\n#86)C\n`\nend\n", "text/plain; name=a.eml", "uuencode"),
    ),
]
WORDS = (
    "=?utf-7?q?+2AA-?=|=?utf-16?b?2AA=?=|=?hz?q?~{?=|=?iso-2022-jp?q?=1B$B?=|\x1b$B|\x1b.J\x1bN|=00|=ED=A0=80|"
    "; charset=utf-7|; charset=utf-32|; charset=iso-2022-kr|; charset=big5|\nFrom: |\nReply-To: |\nList-Id: |"
    "\nReferences: <a>|\n--b\n|\nContent-Type: message/rfc822\n\n|\nContent-Type: multipart/digest\n\n|"
    '<|>|"|(|@|\\|%00|%ed%a0%80|&#xd800;|&#0;|<svg>|<template>|<select>|<table>|<frameset>|<math>|'
    "<body hidden>|<a href>| style=| color=rgb(999,0,0)| class| hidden|http://|http://[::1]|xn--|xn--a-rc4g.|"
    "<details>|<summary>|<style>a b,|{display:none}| style=height:2px;overflow:hidden|hsl(1,2%,3%)|a.com/|"
    "?url=http%3A%2F%2F|urldefense.com/v3/__|**A__;|aHR0cDov|; format=flowed; delsp=yes| \n|<meta charset=|"
    "<meta http-equiv=refresh content=|-----BEGIN PGP MESSAGE-----|"
    "<html hidden>|mailto:|\u202e|\u0301|\u200b|а|İ|²|٣|\U0010ffff|\ufdfa|中"
).encode()
SETTINGS = """
[policy]
tag_at = 50
[signs]
max_points = 100
[rule.all]
any = ["offer", "发票"]
fields = ["subject", "body", "links", "attachments", "from"]
points = 1
"""


@cache
def _engine():
    """With every check in play that needs neither DNS nor another process."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.settings.write_text(SETTINGS)
        for command in (
            ("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM),
            ("block", "add", "spam.example", "link:b.example/a"),
            ("keywords", "add", "cheap pills"),
            ("learn", "--spam", "--user", "bob@example.com", *sorted(spamguard.SPAM.iterdir())[:5]),
        ):
            spamguard.run(*command, home=home)
        return Pipeline.open(home, load_settings(home, None))


@target(MAIL + BUILT * 20, WORDS)
def engine(data):
    """Nothing fails, the record can be stored, and company changes no score."""
    message = parse(data)
    assert len(message.text) <= MAX_TEXT_CHARACTERS and len(message.links) <= MAX_LINKS
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=Message) == message
    envelope = Envelope("ann@client.example", ("bob@example.com",))
    [alone], ([together], _) = _engine().scan(envelope, data), _engine().scan_all(envelope, [data, BUILT[0]])
    assert not alone.unscanned and "CHECK_FAILED" not in [finding.name for finding in alone.findings]
    assert math.isclose(alone.score, together.score, abs_tol=1e-3)
    msgspec.json.encode(alone.findings)


@target(MAIL[::10] + BUILT * 5, WORDS)
def parser(data):
    """Line ends change nothing, and nothing fails that reads the raw message again."""
    lines = data.replace(b"\r", b"")
    assert parse(lines) == parse(lines.replace(b"\n", b"\r\n"))
    msgspec.json.encode(
        [
            message := parse(data),
            message.plain,
            signs_in(mail := ShownMail(message, data, frozenset(["example.com"]))),
            facts_about(mail),
        ]
    )
    assert all(images_in(data))


VERDICT = Verdict(Action.TAG, 7.0, 5.0, summary=Summary(authserv_ids=("mx.example",)))
HEADS = [b"X-Spam-Flag: NO\r\nAuthentication-Results: mx.example;\r\n spf=pass\r\nSubject: a\r\n\r\nb\r\n"]
HEADS += [b"From a Thu Jan  1 00:00:00 2026\nSubject:\n =?utf-8?q?a?=\nTo: b\n\nX-Spam: c\n"]
FIELDS = b'X-Spam-Status:|x-spam :|Authentication-Results: mx.example;|Subject:|From |>| |\t|:|(|"'
_OURS = re.compile(rb"(?i)(x-spam(guard)?(-[!-9;-~]*)?|authentication-results)[ \t]*:")


def _fields_and_body(raw):
    """By a plain reading of RFC 5322, which shares nothing with ours."""
    fields, lines = [], io.BytesIO(raw)
    for line in lines:
        if line in (b"\n", b"\r\n"):
            return fields, line + lines.read()
        if fields and line.startswith((b" ", b"\t")):
            fields[-1] += line
        else:
            fields.append(line)
    return fields, b""


def _others(fields):
    """A bare CR that hides a field becomes a space."""
    return [re.sub(rb"\r(?=[AaXx])", b" ", field) for field in fields if not _OURS.match(field)]


@target(HEADS, FIELDS)
def marking(data):
    """Nothing but our fields may change, and a reader finds no verdict but ours."""
    separator, message = split_separator(data)
    marked = mark_stored(data, edits(VERDICT, MarkSettings())).removeprefix(separator)
    ours = verdict_headers(VERDICT, MarkSettings())
    seen = email.message_from_bytes(marked).raw_items()
    seen = [(name, value) for name, value in seen if _OURS.match(f"{name}:".encode(errors="replace"))]
    assert [field for field in seen if field[0].lower().startswith("x-spam")] == ours
    assert not any(value.startswith("mx.example;") for _, value in seen)
    fields, body = _fields_and_body(marked)
    if message.startswith((b" ", b"\t")):
        assert len(fields) == len(ours) and body.lstrip(b"\r\n") == message
        return
    old_fields, old_body = _fields_and_body(mbox_line_as_field(message))
    assert body == old_body
    assert _others(fields) == _others(old_fields)


@target([*HEADS, b"Subject: =?utf-8?q?\xff\xff\xff\xff\xff\xff?=\n\nText\n"], FIELDS)
def tagging(data):
    """A tag leaves the body alone, and is not added twice."""
    marks = MarkSettings(subject_tag="[垃圾]")
    once = mark_stored(data, edits(VERDICT, marks))
    assert once.endswith(_fields_and_body(split_separator(data)[1])[1])
    assert mark_stored(once, edits(VERDICT, marks)).count(b"=?utf-8?b?") == once.count(b"=?utf-8?b?")


@target(ZIPS, b"PK\3\4|PK\1\2|PK\5\6|PK\6\6|PK\6\7|\xff\xff\xff\xff|\1\0\x08\0|up")
def zip_listing(data):
    """It misses no plain name that the standard library lists."""
    names = zip_names(data, 1000)
    assert len(zip_names(data, 2)) <= 2
    "".join(names).encode()
    try:
        listed = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except Exception:
        return
    assert set(filter(str.isascii, listed)) <= set(names)


@target(
    [
        b"https://a.safelinks.protection.outlook.com/?url=https%3A%2F%2Fb.example%2F&data=1",
        b"https://urldefense.com/v3/__https://b.example/*a**A__;IyMj!!a$",
        b"https://urldefense.proofpoint.com/v2/url?u=https-3A__b.example_a&d=1",
        b"https://www.google.com/amp/s/b.example/a https://b-example.translate.goog/a",
        b"http://a.example/c/aHR0cHM6Ly9iLmV4YW1wbGU/*https://www.google.de/url?q=b.example",
    ],
    ODD_TEXT + b"|http://|%25|%2F|%ed%a0%80|?u=|&|#|*|**|@|\\|//|www.|aHR0c|--|[",
)
def wrapped_link(data):
    """Only a gateway's wrapper is dropped, and any link that a gateway wraps is found again."""
    link = data.decode(errors="replace")
    found, _ = unwrapped([link])
    msgspec.json.encode([found, destination(link)])
    assert link in found or any(hosts_of([shortened_link(link)]))
    own = "https://a.example/" + link[:1000]
    assert unwrapped([own])[0][0] == own
    wrapper = "https://a.safelinks.protection.outlook.com/?url=" + quote(own, safe="")
    assert own in unwrapped([wrapper])[0]


@target(
    [
        b"color:#fff;background:rgb(100%,99%,98%);font:0/0 a;height:2px;overflow:hidden;opacity:0!important",
        b"position:absolute;left:-999em;clip:rect(0,0,0,0);color:hsl(120deg 5% 99%);d\\69splay:/**/none",
        b"@media screen{.a,td#b>p[c=d]{display:none}}@media print{.a{font-size:1%}} p .b+i{display:none}",
    ],
    ODD_TEXT + b'|{|}|;|:|,|/*|*/|\\|[|]|"|>|+|.|#|-|%|999999999|e9|rgba(|max-height:|display:none|color:',
)
def css(data):
    """Colours are colours, and a style sheet does not hide text that it has no selector for."""
    text = data.decode(errors="replace")
    style = read_style(text)
    for colour in filter(None, (style.colour, style.background)):
        assert len(colour) == 3 and all(0 <= share <= 255 for share in colour)
    assert style.room is None or style.room >= 0
    assert all(one.may_hide for one in read_sheet(text).hiding.values())
    page = f"<style>{text.replace('<', '')}</style><div><p class=a id=b>some</p></div>words"
    if not re.search("body|html", text, re.IGNORECASE):
        assert "words" in parse(entity(page, "text/html; charset=utf-8")).text
