import base64
import binascii
import quopri

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.message import mime
from spamguard.message.found_links import MAX_LINKS
from spamguard.message.parse import MAX_TEXT_CHARACTERS, parse
from spamguard.message.record import Attachment, Message
from tests.support.message.samples import entity, multipart, words

TEXT = b"Cheap watches for sale today"
BASE64 = base64.b64encode(TEXT)
MIXED = b"Content-Type: multipart/mixed; boundary=b\n"

READABLE = {
    "base64": entity(BASE64, encoding="BASE64"),
    "no padding": entity(BASE64.rstrip(b"="), encoding="base64"),
    "stray characters": entity(b"<" + BASE64[:9] + b" !\xff " + BASE64[9:], encoding="base64"),
    "padded pieces": entity(base64.b64encode(TEXT[:4]) + base64.b64encode(TEXT[4:]), encoding="base64"),
    "already decoded": entity(TEXT, encoding="base64"),
    "comment on encoding": entity(BASE64, encoding="base64 (really)"),
    "quoted-printable": entity(b"Che=\nap=20wat= \t\nches for sale today", encoding="quoted-printable"),
    "uuencode": entity(b"begin 644 a\n" + binascii.b2a_uu(TEXT) + b"`\nend\n", encoding="x-uuencode"),
    "unknown encoding": entity(TEXT, encoding="rot13"),
    "no header": TEXT,
    "no blank line": b"To: ann\n" + TEXT + b"\n\n",
    "stray line in header": b"To: ann\nstray line\n" + entity(BASE64, encoding="base64"),
    "leading space": b" " + entity(BASE64, encoding="base64"),
    "bad type": entity(TEXT, "text"),
    "boundary never appears": MIXED + b"\n" + TEXT,
    "wrong boundary": MIXED + b"\n--bother\n" + entity(BASE64, encoding="base64"),
    "no boundary": entity(b"--x\n" + entity(TEXT), "multipart/mixed"),
    "never closed": MIXED + b"\n--b \n" + entity(TEXT),
    "no blank line before parts": MIXED + b"--b\n" + entity(BASE64, encoding="base64"),
    "part without header": multipart(b" " + TEXT),
    "boundary extends outer": multipart(multipart(entity(TEXT), boundary="b2")),
    "encoded multipart": entity(
        base64.b64encode(b"--b\n" + entity(TEXT)), "multipart/mixed; boundary=b", "base64"
    ),
    "attached": multipart(entity(entity(BASE64, encoding="base64"), "message/rfc822")),
    "attached in base64": entity(base64.b64encode(b"To: a\r\n\r\n" + TEXT), "message/rfc822", "base64"),
    "attached subject": entity(b"X-Spam-Flag: YES\nSubject: [SPAM] " + TEXT, "text/rfc822-headers"),
    "digest": multipart(b"\nTo: ann\n\n" + TEXT, subtype="digest"),
    "decoy": multipart(entity("Minutes"), entity(TEXT, "text/html"), subtype="alternative"),
    "empty html": multipart(entity(TEXT), entity("<p>", "text/html"), subtype="alternative"),
}


@pytest.mark.parametrize("name", READABLE)
def test_the_text_is_found(name):
    assert words(READABLE[name]) == TEXT.decode()


def test_a_list_footer_after_base64():
    assert words(entity(BASE64 + b"\n-- \nOur list", encoding="base64")) == f"{TEXT.decode()} -- Our list"


def test_an_alternative_that_readers_cannot_show_hides_nothing():
    assert "watches" in words(multipart(entity(TEXT), entity("x", "text/x-odd"), subtype="alternative"))


@pytest.mark.parametrize(
    "parameter",
    ['name="发票.pdf"', "name*=utf-8''%E5%8F%91%E7%A5%A8.pdf", "name*1=.pdf; name*0*=gbk''%B7%A2%C6%B1"],
)
def test_attachments(parameter):
    message = parse(multipart(entity(TEXT), entity("%PDF", f"application/pdf; {parameter}")))
    assert (message.text, message.attachments) == (TEXT.decode(), [Attachment("发票.pdf", "application/pdf")])


def test_links_in_text():
    message = parse(entity("See HTTP://a.example/x. 或http://www.b.example/y，或 www.c.example!"))
    assert message.links == ["HTTP://a.example/x", "http://www.b.example/y", "http://www.c.example"]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\n", b"From ann Sat Jan  2 10:00:00 2027\n"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_the_way_it_was_saved_makes_no_difference(start, line_end):
    text = ("é long line " * 20 + "\nnext\n").encode()
    raw = b"Subject: one\n two\n" + multipart(
        entity(quopri.encodestring(text), encoding="quoted-printable"),
        entity(base64.encodebytes(text), encoding="base64"),
        entity("<p>a\nb", "text/html"),
    )
    assert parse((start + raw).replace(b"\n", line_end)) == parse(raw)


@pytest.mark.parametrize("padding", [" ", "\n", "\u200b ", "\u0301", "\0"])
def test_blank_padding_does_not_count(padding):
    assert "watches" in words(entity(f"a {padding * 50_000} watches {padding * 50_000} z"))


def test_past_the_limits_both_ends_are_kept():
    message = parse(entity("".join(f"http://{number}.example\n" for number in range(5000))))
    assert (len(message.text), len(message.links)) == (MAX_TEXT_CHARACTERS, MAX_LINKS)
    for link in ("http://0.example", "http://4999.example"):
        assert link in message.links
        assert link in message.text


def test_structure_past_the_limits_is_read_as_text():
    wide = multipart(*[entity("")] * mime.MAX_PARTS, entity(TEXT))
    deep = b"Content-Type: message/rfc822\n\n" * 2000 + entity(TEXT)
    for message in (parse(wide), parse(deep)):
        assert TEXT.decode() in message.text
        assert "too many parts" in message.traits


FRAGMENTS = [
    *READABLE.values(),
    *[entity("", f"text/html; charset={label}") for label in ("utf-7", "utf-16", "iso-2022-jp-2", "big5")],
    *b"\n \r --b Subject: =?utf-7?q?+2AA-?= +2AA- &#xD800; \x1b$B \x1bN \xff\xfe \xed\xa0\x80 ;a*1*=%".split(
        b" "
    ),
    *[b"<p hidden>", b"<html hidden>", b"<body hidden>", b"<frameset>", b"<svg>", b"<style>", b"<b color>"],
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=20)).map(b"".join))
def test_any_bytes_give_a_record_that_can_be_stored(raw):
    message = parse(raw)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=Message) == message
    assert message.plain.encode().decode() == message.plain
