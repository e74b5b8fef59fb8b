"""Messages that are built to be costly: each is one thing, repeated until it fills a given size."""

import io
import random
import struct
import zipfile
import zlib
from base64 import encodebytes
from collections.abc import Callable
from functools import cache, reduce
from itertools import count
from typing import NamedTuple

import documents

DISTINCT_BYTES = 2**20  # What is read of text. Beyond it, numbered units begin again.

_TOP = "From: Ann <ann@client.example>\nTo: bob@example.com\nSubject: Your account\n"
_TEXT = _TOP + "Content-Type: text/plain; charset=utf-8\n\n"
_HTML = _TOP + "Content-Type: text/html; charset=utf-8\n\n<a href=http://bit.ly/a>password wallet</a>"
_PARTS = _TOP + "Content-Type: multipart/mixed; boundary=b\n\n"
_BODY = "\n\nHello\n"

Text = str | bytes  # In a str, lines end in CRLF. Bytes go as they are.


class Shape(NamedTuple):
    start: Text
    unit: Text | Callable[[int], Text]
    end: Text = "\n"

    def of_size(self, size: int) -> bytes:
        start, end = _bytes(self.start), _bytes(self.end)
        room = size - len(start) - len(end)
        run = _numbered(self.unit, min(room, DISTINCT_BYTES)) if callable(self.unit) else _bytes(self.unit)
        return start + run * max(room // len(run), 1) + end


def _bytes(text: Text) -> bytes:
    return text if isinstance(text, bytes) else text.replace("\n", "\r\n").encode()


def _numbered(unit: Callable[[int], Text], size: int) -> bytes:
    run = bytearray()
    for number in count():
        if len(run) + len(piece := _bytes(unit(number))) > size and run:
            break
        run += piece
    return bytes(run)


def _noise(number: int, size: int) -> bytes:
    return bytes(random.Random(number).choices(range(0x80, 0x100), k=size))


def _part(fields: Text, content: Text = "a") -> bytes:
    return b"--b\r\n%b\r\n\r\n%b\r\n" % (_bytes(fields), _bytes(content))


def _file(name: str, content: bytes) -> bytes:
    fields = f'Content-Type: application/octet-stream; name="{name}"\nContent-Transfer-Encoding: base64'
    return _part(fields, encodebytes(content).decode())


def _zip(members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@cache
def picture(side: int, kind: str = "PNG", frames: int = 1) -> bytes:
    """Of few bytes, however many pixels it has."""
    from PIL import Image, ImageDraw

    pages = [Image.new("1", (side, side), 1) for _ in range(frames)]
    for number, page in enumerate(pages):
        ImageDraw.Draw(page).ellipse((number, side // 5, side // 2, side // 2), fill=0)
    pages[0].save(file := io.BytesIO(), kind, save_all=frames > 1, append_images=pages[1:], transparency=255)
    return file.getvalue()


def with_picture(file: bytes) -> bytes:
    return _bytes(_PARTS) + _file("a.png", file)


def _directory(entries: int) -> bytes:
    """A zip that is all directory."""
    listing = (b"PK\1\2" + bytes(24) + b"\1" + bytes(17) + b"a") * entries
    return listing + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, entries, entries, len(listing), 0, 0)


def _files(name: str, build: Callable[[], bytes]) -> Shape:
    part = cache(lambda: _file(name, build()))
    return Shape(_PARTS, lambda _: part())


def _one_file(name: str, start: bytes, unit: bytes) -> Shape:
    """A single file that fills the message."""
    return Shape(
        _bytes(_PARTS) + _file(name, start.ljust(57 * 600, b"\0"))[:-2], encodebytes(unit * 57).decode()
    )


_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
_NESTED = "Content-Type: multipart/mixed; boundary={0}x\n\n--{0}x\n"
_ENCODED_MESSAGE = "Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n"
_SAVED_MESSAGE = "Content-Type: text/plain; name=a.eml\n\n"
_SIGNATURE = "DKIM-Signature: v=1; a=rsa-sha256; d=client.example; s=a; h=from; bh=AAAA; b=AAAA\n"

SHAPES: dict[str, dict[str, Shape]] = {
    "header fields": {
        "tiny fields": Shape(_TOP, "a:\n", _BODY),
        "distinct fields": Shape(_TOP, "X-{}: a\n".format, _BODY),
        "authors": Shape(_TOP, "From: a@b.example,\n", _BODY),
        "subjects": Shape(_TOP, "Subject:\n", _BODY),
        "encoded subjects": Shape(_TOP, lambda n: b"Subject: =?x?q?%b?=\r\n" % _noise(n, 6), _BODY),
        "Received fields": Shape(_TOP, "Received: from a ([192.0.2.1]) by b\n", _BODY),
        "signatures": Shape(_TOP, _SIGNATURE, _BODY),
        "forged verdicts": Shape(_TOP, "X-Spam:\n", _BODY),
        "forged results": Shape(_TOP, "Authentication-Results:(\n", _BODY),
        "results in comments": Shape(_TOP, f"Authentication-Results:{'()' * 500}\n", _BODY),
        "encoded results": Shape(
            _TOP,
            lambda n: b"Authentication-Results:%b\r\n" % (b"=?x?q?%b?=." % _noise(n, 3) * 80),
            _BODY,
        ),
        "comments": Shape("From: ", "(),", "<a@b.example>" + _BODY),
        "folded lines": Shape("From: a", "\n a", _BODY),
        "stray lines": Shape(_TOP, "a\n", "To: a" + _BODY),
    },
    "encoded words": {
        "in the subject": Shape("Subject: ", "=?utf-8?b?YQ==?= ", _BODY),
        "unfinished": Shape("Subject: ", "=?a?b?", _BODY),
        "in file names": Shape(
            _PARTS,
            lambda n: _part(b'Content-Type: a/b; name="%b"' % (b"=?x?q?%b?=." % _noise(n, 3) * 300)),
        ),
        "in attached subjects": Shape(
            _PARTS,
            lambda n: _part(
                "Content-Type: message/rfc822", b"Subject: " + b"=?x?q?%b?=." % _noise(n, 3) * 90
            ),
        ),
    },
    "parts": {
        "empty parts": Shape(_PARTS, "--b\n\n"),
        "pages": Shape(_PARTS, _part("Content-Type: text/html", "<p style=color:#fff>a" * 20)),
        "pages with style sheets": Shape(
            _PARTS, lambda n: _part("Content-Type: text/html", f"<style>{'a{top:0}' * 9000}{n}")
        ),
        "parts without a charset": Shape(_PARTS, lambda n: _part("To: a", _noise(n, 500))),
        "parts of one letter": Shape(_PARTS, _part("To: a", b"\xe9 " * 250)),
        "files": Shape(_PARTS, lambda n: _file(f"{n}.exe", b"MZ\0\0")),
        "parameters": Shape(_PARTS, lambda n: _part(f"Content-Type: a/b; name={n}" + ";a*1*=%" * 570)),
        "spaces in parameters": Shape(_PARTS, lambda n: _part(f"Content-Type: a/b; name{' ' * 4000}{n}")),
        "saved messages": Shape(
            _PARTS,
            _part("Content-Type: a/b; name=a.eml", _NESTED.format("c") + "\n--cx\na" * 1999),
        ),
    },
    "nesting": {
        "multiparts": Shape(_TOP, _NESTED.format),
        "messages": Shape(_TOP, "Content-Type: message/rfc822\n\n"),
        "encoded messages": Shape(_TOP + _ENCODED_MESSAGE * 40, "= \t"),
        "messages of blank lines": Shape(_TOP + _ENCODED_MESSAGE * 40 + "a", b"\n"),
        "uuencoded messages": Shape(
            _TOP + _ENCODED_MESSAGE.replace("quoted-printable", "uuencode") * 40 + "begin \n", b"\n"
        ),
        "swelling uuencode": Shape(_TOP + "Content-Transfer-Encoding: uuencode\n\nbegin \n", b"_\n"),
        "saved messages in messages": Shape(_TOP + (_ENCODED_MESSAGE * 5 + _SAVED_MESSAGE) * 4, "= \t"),
        "elements": Shape(_HTML, "<div>"),
        "fewer elements": Shape(_HTML + "<style>.a{font-size:0}</style>", "<div class=a>" + "a " * 7),
        "tables": Shape(_HTML, "<table><td>"),
        "comments in From": Shape("From: ", "(", " <a@b.example>" + _BODY),
    },
    "links": {
        "links in text": Shape(_TEXT, "http://{}.example/ ".format),
        "bare links": Shape(_TEXT, "www.a "),
        "hosts with paths": Shape(_TEXT, "a.bc/ "),
        "wrappers in wrappers": Shape(_TEXT, "http://a/"),
        "escaped targets": Shape(_HTML, lambda n: f"<a href=//urldefense.com/{n}?{'%25%25%2f&' * 330}>a</a>"),
        "anchors": Shape(_HTML, "<a href=//{}.example>a</a>".format),
        "international hosts": Shape(
            _TEXT, lambda n: f"http://{''.join(chr(0x400 + (n + at) % 300) for at in range(480))}{n} "
        ),
        "long anchors": Shape(
            _HTML, lambda n: f"<a href=//{''.join(chr(0x4E00 + n + at) for at in range(1990))}>www.a.b</a>"
        ),
        "user-info": Shape(_HTML + "<a href=http://", "a@", "b.example>a</a>\n"),
    },
    "tags": {
        "unclosed formatting": Shape(_HTML, "<b a={}><p>".format),
        "attributes": Shape(_HTML + "<p", " a{}".format, ">\n"),
        "hidden elements": Shape(_HTML, "<p hidden>a"),
        "styles": Shape(_HTML, "<p style=color:#{:06x}>a".format),
        "nested colours": Shape(_HTML, "<q color=fff>a"),
        "classes": Shape(_HTML + "<style>.a{font-size:0}</style>", "<q class=a>a"),
        "spaces in colours": Shape(_HTML, lambda n: f'<p style="color:rgb(1{" " * 900}1{" " * 900}x{n}">'),
        "low boxes": Shape(_HTML, "<div style=height:9px;overflow:hidden>a"),
        "selectors": Shape(_HTML + "<style>" + ".a div," * 50 + "q{display:none}</style>", "<div>a"),
        "details": Shape(_HTML, "<details>a"),
        "options": Shape(_HTML + "<select>", "<option selected>"),
        "entities": Shape(_HTML, "&am"),
        "brackets": Shape(_HTML, "<"),
        "unfinished tags": Shape(_HTML, "<a "),
    },
    "lines": {
        "an endless line": Shape(_TEXT, "a"),
        "an endless field": Shape("Subject: ", "a", _BODY),
        "an endless name": Shape("", "a", ": a" + _BODY),
        "an endless author": Shape("From: ", "a ", "<a@b.example>" + _BODY),
        "empty lines": Shape(_TEXT, "\n"),
        "dots": Shape(_TEXT, ".\n"),
        "bare LFs": Shape(_TEXT, b"\n"),
        "bare CRs": Shape(_TEXT, b"\r"),
        "bare CRs in a field": Shape("Subject: ", b"\ra", _BODY),
        "padded base64": Shape(  # Decoded as a page, a zip and an image.
            _TOP + "Content-Type: text/html; name=a.zip\nContent-Transfer-Encoding: base64\n\nR0lGODlh", "A="
        ),
    },
    "spaces and marks": {
        "spaces": Shape(_TEXT, " "),
        "spaces in a field": Shape("From: a", " ", "a" + _BODY),
        "spaces before the header": Shape("", " ", _TEXT),
        "spaces in quoted-printable": Shape(_TOP + "Content-Transfer-Encoding: quoted-printable\n\n=", " "),
        "spaced letters": Shape(_TEXT, "a "),
        "combining marks": Shape(_TEXT + "a", "\u0316\u0301\u05b0"),
        "marks in file names": Shape(
            _PARTS, lambda n: _part(f"Content-Type: a/b; name={n}" + "\u0345\u0301\u0316" * 80)
        ),
        "look-alike letters": Shape(_TEXT, "aа "),
        "ligatures": Shape(_TEXT, "\u3316\ufdfa\u2177"),
        "Chinese": Shape(_TEXT, lambda n: chr(0x4E00 + n * 7919 % 20_000)),
    },
    "zips": {
        "a zip bomb": Shape(_PARTS, lambda _: _file("a.zip", _zip({"a.exe": bytes(2**26)})) * 8),
        "members": Shape(_PARTS, lambda _: _file("a.zip", _zip({f"{n}.js": b"" for n in range(8000)}))),
        "a directory": Shape(_PARTS, lambda _: _file("a.zip", _directory(16_000))),
        "zips": Shape(_PARTS, lambda n: _file(f"{n}.zip", _zip({f"é{n}": b""}))),
    },
    "images": {
        "an image bomb": Shape(_PARTS, lambda _: _file("a.png", picture(20_000))),
        "the largest images": Shape(_PARTS, lambda n: _file("a.png", picture(4000) + b"%d" % n)),
        "animations": Shape(_PARTS, lambda n: _file("a.gif", picture(890, "GIF", 30) + b"%d" % n)),
        "small images": Shape(_PARTS, lambda n: _file("a.png", picture(200) + b"%d" % n)),
    },
    "containers": {
        "a PDF bomb": _files("a.pdf", lambda: documents.pdf_of([b"0 0 m 1 1 l S " * 10_000_000])),
        "a PDF that is slow to draw": _files(
            "a.pdf", lambda: documents.pdf_of([b"0 0 595 842 re f " * 20_000])
        ),
        "small PDFs": _files("a.pdf", lambda: documents.pdf("a " * 9000, "http://a.example")),
        "a broken PDF": _one_file("a.pdf", b"%PDF-1.4", b"1 0 obj<<"),
        "a Word bomb": _files("a.docx", lambda: documents.office("word/a.xml", "<t>" * 2**24)),
        "entities in Word": _files(
            "a.docx",
            lambda: documents.office("word/a.xml", f'<!DOCTYPE t [<!ENTITY e0 "a">{_ENTITIES}]><t>&e9;</t>'),
        ),
        "a tar bomb": _files("a.tgz", lambda: zlib.compress(bytes(257) + b"ustar" + bytes(2**27), wbits=31)),
        "a RAR file of headers": _one_file("a.rar", b"Rar!\x1a\x07\0", b"\0\0\x74\0\0\7\0"),
        "a 7z file of names": _one_file(
            "a.7z", b"7z\xbc\xaf\x27\x1c" + struct.pack("<6xQQ4xB", 0, 2**26, 1), b"\x11\x7f\0\0"
        ),
        "a disk of names": _one_file(
            "a.img", bytes(510) + b"\x55\xaa" + bytes(8), b"A" * 11 + b" " + bytes(20)
        ),
        "a winmail.dat of attributes": _one_file("winmail.dat", b"\x78\x9f\x3e\x22", b"\0"),
        "rich text": _one_file("a.rtf", b"{\\rtf1", b"{\\b a}"),
        "nested signed data": _files(
            "a.p7m", lambda: reduce(lambda inner, _: documents.signed(inner), range(50), b"\0")
        ),
        "pictures of QR codes": _files("a.png", lambda: documents.qr_code("a" * 2000, scale=20)),
        "an invitation": Shape(
            _TOP + "Content-Type: text/calendar\n\nBEGIN:VCALENDAR\n", "X-ALT-DESC:<p hidden>{}\n".format
        ),
        "attached pages": _files("a.svg", lambda: b"<svg>" + b"<text class=a>a" * 20_000),
        "a page and a PDF bomb": Shape(
            _bytes(_PARTS)
            + _file("a.pdf", documents.pdf_of([b"0 0 m 1 1 l S " * 10**6])) * 2
            + _file("a.htm", b"a")
            + b"--b\r\nContent-Type: text/html\r\n\r\n",
            "<p style=color:#{:06x}>a".format,
        ),
    },
}
