"""Small containers around a given text and link, for the benchmarks and the tests."""

import io
import struct
import textwrap
import zipfile
import zlib
from base64 import encodebytes
from collections.abc import Callable, Mapping
from html import escape
from typing import NamedTuple

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_LINES_ON_A_PAGE = 70


def zipped(members: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def html(text: str, link: str) -> bytes:
    body = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
    return f'<html><body>{body}<a href="{escape(link)}"></a></body></html>'.encode()


def svg(text: str, link: str) -> bytes:
    lines = "".join(f'<text y="{20 * n}">{escape(line)}</text>' for n, line in enumerate(text.splitlines()))
    return f'<?xml version="1.0"?><svg><a xlink:href="{escape(link)}">{lines}</a></svg>'.encode()


def eml(text: str, link: str) -> bytes:
    return f"From: ann@example.org\nContent-Type: text/plain; charset=utf-8\n\n{text}\n{link}\n".encode()


def calendar(text: str, link: str) -> bytes:
    value = text.translate({92: "\\\\", 59: "\\;", 44: "\\,", 10: "\\n"})
    lines = f"DESCRIPTION:{value}".encode(), f"URL:{link}".encode()
    folded = (b"\r\n ".join(line[at : at + 74] for at in range(0, len(line), 74)) for line in lines)
    start = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nMETHOD:REQUEST\r\nBEGIN:VEVENT\r\nUID:1@example.org"
    return b"\r\n".join([start, b"DTSTART:20270105T100000Z", *folded, b"END:VEVENT\r\nEND:VCALENDAR\r\n"])


def signed(content: bytes | None) -> bytes:
    """With no signer. Without content it is a detached signature."""
    from asn1crypto.cms import ContentInfo

    held = {"content_type": "data", "content": content}
    data = {"version": "v1", "digest_algorithms": [], "encap_content_info": held, "signer_infos": []}
    return bytes(ContentInfo({"content_type": "signed_data", "content": data}).dump())


def winmail(body: Mapping[int, bytes], files: Mapping[str, bytes]) -> bytes:
    """`body` holds properties by their tags, such as 0x10130102 for HTML."""

    def attribute(level: int, number: int, value: bytes) -> bytes:
        return struct.pack("<BII", level, number, len(value)) + value + struct.pack("<H", sum(value) % 2**16)

    def listed(properties: Mapping[int, bytes]) -> bytes:
        values = (
            struct.pack("<3I", tag, 1, len(one)) + one + bytes(-len(one) % 4)
            for tag, one in properties.items()
        )
        return struct.pack("<I", len(properties)) + b"".join(values)

    stream = b"\x78\x9f\x3e\x22\1\0" + attribute(1, 0x69003, listed(body))
    for name, content in files.items():
        stream += attribute(2, 0x69002, bytes(14)) + attribute(2, 0x18010, b"FILE~1.TXT\0")
        stream += attribute(2, 0x6800F, content)
        stream += attribute(2, 0x69005, listed({0x3707001F: f"{name}\0".encode("utf-16-le")}))
    return stream


def pdf(text: str, link: str) -> bytes:
    lines = [
        short
        for line in text.splitlines()
        for short in textwrap.wrap(line, 50, break_on_hyphens=False, break_long_words=not line.isascii())
    ]
    shown = [b"<%b> '" % line.encode("utf-16-be").hex().encode() for line in lines] or [b""]
    pages = (b" ".join(shown[at : at + _LINES_ON_A_PAGE]) for at in range(0, len(shown), _LINES_ON_A_PAGE))
    return pdf_of([b"BT /F 6 Tf 11 TL 20 790 Td %b ET" % page for page in pages], link)


def pdf_of(pages: list[bytes], link: str = "") -> bytes:
    """From the pages' drawing commands. Its font takes UTF-16."""
    font = (
        b"<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/Identity-H/ToUnicode 4 0 R"
        b"/DescendantFonts[<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light>>]>>"
    )
    ranges = b"".join(b"<%02x00><%02xff><%02x00>" % (high, high, high) for high in range(256))
    kids = b" ".join(b"%d 0 R" % (5 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages)),
        font,
    ]
    objects.append(_stream(b"256 beginbfrange %b endbfrange" % ranges))
    annotation = b"<</Subtype/Link/Rect[0 0 595 842]/A<</S/URI/URI<%b>>>>>" % link.encode().hex().encode()
    for page in pages:
        facts = b"/Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
        objects += b"<<%b/Annots[%b]/Contents %d 0 R>>" % (facts, annotation, len(objects) + 2), _stream(page)
    file, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, one in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, one)
    return (
        file
        + table
        + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(file))
    )


def _stream(data: bytes) -> bytes:
    packed = zlib.compress(data)
    return b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(packed), packed)


def office(member: str, xml: str, link: str = "", others: Mapping[str, bytes] | None = None) -> bytes:
    folder, _, name = member.rpartition("/")
    relation = f'<Relationship Id="a" TargetMode="External" Target="{escape(link)}"/>' if link else ""
    relations = {f"{folder}/_rels/{name}.rels": f"<Relationships>{relation}</Relationships>"}
    return zipped({"[Content_Types].xml": "<Types/>", member: xml, **relations, **(others or {})})


def _each_line(form: str, text: str) -> str:
    return "".join(form.format(escape("".join(filter(str.isprintable, line)))) for line in text.splitlines())


def word(text: str, link: str, others: Mapping[str, bytes] | None = None) -> bytes:
    body = _each_line("<w:p><w:r><w:t>{}</w:t></w:r></w:p>", text)
    return office("word/document.xml", f"<w:document {_WORD}>{body}</w:document>", link, others)


def excel(text: str, link: str) -> bytes:
    return office("xl/sharedStrings.xml", f"<sst>{_each_line('<si><t>{}</t></si>', text)}</sst>", link)


def powerpoint(text: str, link: str) -> bytes:
    body = _each_line("<a:p><a:r><a:t>{}</a:t></a:r></a:p>", text)
    return office("ppt/slides/slide1.xml", f"<p:sld>{body}</p:sld>", link)


def rich_text(text: str, link: str) -> bytes:
    units = struct.iter_unpack("<h", text.encode("utf-16-le"))
    body = "".join(
        "\\par " if unit == 10 else chr(unit) if 32 <= unit < 123 and unit != 92 else f"\\u{unit}?"
        for (unit,) in units
    )
    return f'{{\\rtf1\\ansi {body} {{\\field{{\\*\\fldinst HYPERLINK "{link}"}}}}}}'.encode()


def qr_code(text: str, scale: int = 4) -> bytes:
    import zxingcpp
    from PIL import Image

    drawn = memoryview(zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale))  # type: ignore[arg-type]
    side = int(drawn.nbytes**0.5)
    Image.frombytes("L", (side, side), drawn.tobytes()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


class Container(NamedTuple):
    name: str
    content_type: str
    around: Callable[[str, str], bytes]

    def part(self, text: str, link: str) -> bytes:
        fields = f"Content-Type: {self.content_type}\nContent-Transfer-Encoding: base64\n"
        fields += f"Content-Disposition: attachment; filename={self.name}\n\n"
        return fields.encode() + encodebytes(self.around(text, link))


_ANY, _OPEN_XML = "application/octet-stream", "application/vnd.openxmlformats-officedocument."
CONTAINERS = {
    "HTML file": Container("a.html", _ANY, html),
    "SVG": Container("a.svg", "image/svg+xml", svg),
    ".eml file": Container("a.eml", _ANY, eml),
    "invitation": Container("invite.ics", "text/calendar; method=REQUEST", calendar),
    "S/MIME": Container("smime.p7m", "application/pkcs7-mime", lambda *held: signed(eml(*held))),
    "winmail.dat": Container(
        "winmail.dat", "application/ms-tnef", lambda *held: winmail({0x10130102: html(*held)}, {})
    ),
    "PDF": Container("a.pdf", "application/pdf", pdf),
    "Word": Container("a.docx", _OPEN_XML + "wordprocessingml.document", word),
    "Excel": Container("a.xlsx", _OPEN_XML + "spreadsheetml.sheet", excel),
    "PowerPoint": Container("a.pptx", _OPEN_XML + "presentationml.presentation", powerpoint),
    "RTF": Container("a.rtf", "application/rtf", rich_text),
}
