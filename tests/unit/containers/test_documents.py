"""What a container holds is read as if it stood in the body. The mail is model-written."""

import base64
import io
import subprocess
import sys
import zlib

import compressed_rtf
import msgspec
import pytest
from PIL import Image

from benchmarks import documents
from benchmarks.documents import CONTAINERS, qr_code
from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import signs_in
from spamguard.classifier.model import Model
from spamguard.containers.reading import PendingMessage, read, read_example
from spamguard.message.parse import parse
from spamguard.message.record import Unread, digest, packed, unpacked
from spamguard.settings import Settings
from tests.programs.spamguard import HAM, SPAM
from tests.support.attachments.samples import NOISE, PROGRAM, carrying, mail, part, policy_hit, verdicts
from tests.support.containers import files
from tests.support.containers.files import LINK, TEXT, opened
from tests.support.message.samples import entity, multipart

BUILDERS = {name: container.around for name, container in CONTAINERS.items()} | {
    build.__name__: build
    for build in (files.old_word, files.old_excel, files.old_powerpoint, files.outlook_message)
}
PDF_BOMB = documents.pdf_of([b"0 0 m 1 1 l S " * 3_000_000])


def findings(raw):
    (verdict,) = verdicts(raw)
    return {finding.name: finding.points for finding in verdict.findings}


@pytest.mark.parametrize("name", BUILDERS)
def test_text_and_links_are_read_whatever_the_file_is_called(name):
    message = opened("file", BUILDERS[name](TEXT, LINK))
    assert all(line in message.text for line in TEXT.splitlines())
    assert LINK in message.links and not message.unread


@pytest.mark.parametrize("name", CONTAINERS)
def test_learning_sees_the_same_and_knows_it_by_its_old_digest(name):
    raw = carrying(CONTAINERS[name].part(TEXT, LINK))
    message = read_example(raw, Settings())
    assert packed(message) == packed(read(raw, Settings())) and LINK in message.links
    assert digest(message) == digest(parse(raw))
    assert unpacked(packed(message)).text == message.text


def test_a_record_of_the_first_version_is_read():
    fields = {"headers": {}, "subject": "a", "text": "b", "links": [], "attachments": [], "traits": []}
    assert unpacked(b"\1" + zlib.compress(msgspec.msgpack.encode(fields))).text == "b"


def test_an_invitation_is_read_without_its_bookkeeping():
    invitation = entity(documents.calendar(TEXT * 9, LINK), "text/calendar")
    message = read(multipart(entity("See attached."), invitation, subtype="alternative"), Settings())
    assert TEXT * 9 in message.text and "DTSTART" not in message.text


def test_text_that_is_displayed_cannot_pose_as_a_container():
    raw = carrying(entity("BEGIN:VCALENDAR\nfree bonus", "text/plain; name=a.ics"))
    assert "free bonus" in read(raw, Settings()).text


def test_a_page_leads_on_by_a_script():
    assert opened("a.htm", f"x<script>window.location.href = '{LINK}'</script>".encode("utf-16")).links == [
        LINK
    ]


def test_hidden_runs_in_word_do_not_count():
    runs = "<w:r><w:rPr><w:vanish/></w:rPr><w:t>agenda</w:t></w:r>"
    runs += "<w:r><w:t>bo</w:t></w:r><w:r><w:t>nus</w:t></w:r>"
    assert opened("a.docx", documents.office("word/document.xml", f"<w:p>{runs}</w:p>")).text.split()[3:] == [
        "bonus"
    ]


def test_names_do_not_hide_a_document():
    assert "bonus" in opened("a.docx", documents.office("word/styles.bin", "<p><t>bonus</t></p>")).text
    assert LINK in opened("a.pdf", b"GIF89a" + documents.pdf(TEXT, LINK)).links


def test_a_harmless_document_excuses_no_spam(trained_home):
    model, letter = (
        Model.load(trained_home.model),
        "\n".join(parse(one.read_bytes()).text for one in sorted(HAM.iterdir())[:9]),
    )
    raw = multipart(entity(parse(min(SPAM.iterdir()).read_bytes()).text), part(documents.pdf(letter, "")))
    message = read(raw, Settings())
    assert model.points(message) == model.points(parse(raw)) > model.points(unpacked(packed(message)))


def test_signs_see_a_page_after_a_large_photograph():
    form = part(b"<form><input type=password></form>", "filename=a.html")
    raw = carrying(part(bytes(2**21)), form)
    assert "PASSWORD_FORM" in signs_in(ShownMail(read(raw, Settings()), raw[: 2**20]))


def test_the_deepest_nesting_is_read_and_no_deeper():
    raw = entity(LINK)
    for level in range(6):
        for inner in range(28):
            raw = multipart(raw, subtype="alternative", boundary=f"{level}.{inner}.")
        assert (LINK in read(raw, Settings()).links) == (level <= 4)
        raw = entity(raw, "application/octet-stream; name=a.eml")
    assert findings(raw) == {"PARTLY_UNREAD": 2}


def test_winmail_with_rich_text():
    body = compressed_rtf.compress(documents.rich_text(TEXT, LINK))
    message = opened("winmail.dat", documents.winmail({0x10090102: body}, {}))
    assert TEXT in message.text and LINK in message.links


def test_containers_nest():
    inner = mail("winmail.dat", documents.winmail({}, {"a.pdf": documents.pdf(TEXT, LINK)}))
    assert LINK in opened("smime.p7m", documents.signed(inner)).links


def with_inline_picture(png):
    return b'<img src="data:image/png;base64,%b">' % base64.b64encode(png)


def as_drawing(png):
    picture = Image.open(io.BytesIO(png))
    dark = (
        (x, y) for x in range(picture.width) for y in range(picture.height) if not picture.getpixel((x, y))
    )
    return b"".join(b"%d %d 2 2 re " % (100 + 2 * x, 700 - 2 * y) for x, y in dark) + b"f"


@pytest.mark.parametrize(
    "build",
    [
        lambda: qr_code(LINK),
        lambda: qr_code(LINK, scale=1),
        lambda: documents.pdf_of([as_drawing(qr_code(LINK, scale=1))]),
        lambda: documents.word("Scan this", "", {"word/media/image1.png": qr_code(LINK)}),
        lambda: with_inline_picture(qr_code(LINK)),
    ],
    ids=["picture", "tiny picture", "PDF", "Word", "page"],
)
def test_a_qr_code_is_a_link(build):
    assert LINK in opened("file", build()).links


@pytest.mark.parametrize("kind", ["PNG", "GIF", "JPEG"])
@pytest.mark.parametrize(
    ("size", "words", "is_searched"),
    [
        ((200, 220), 900, True),
        ((400, 300), 50, True),
        ((400, 300), 900, False),
        ((400, 60), 0, False),
        ((20, 20), 0, False),
    ],
)
def test_the_child_is_asked_only_about_a_picture_that_may_matter(kind, size, words, is_searched):
    Image.linear_gradient("L").resize(size).save(file := io.BytesIO(), kind)
    raw = multipart(entity("word " * words), part(file.getvalue()))
    assert PendingMessage(raw, Settings()).needs_child == is_searched


def test_a_long_text_hides_no_qr_code():
    for file in (qr_code(LINK), documents.pdf_of([as_drawing(qr_code(LINK, scale=1))])):
        raw = multipart(entity("word " * 900), part(file))
        assert LINK in read(raw, Settings()).links and LINK in read_example(raw, Settings()).links


@pytest.mark.parametrize(
    "attached",
    [
        *(container.part(TEXT, LINK) for container in CONTAINERS.values()),
        entity(documents.calendar(TEXT, LINK), "text/calendar"),
        entity(documents.html(TEXT, LINK), "text/html; name=a.html"),
        entity(entity(f"{TEXT} {LINK}"), "message/rfc822; name=a.eml"),
    ],
    ids=[*CONTAINERS, "bare invitation", "declared page", "declared message"],
)
def test_the_body_alone_has_nothing_of_a_container(attached):
    raw = multipart(entity("Cheap watches"), attached)
    message = read(raw, Settings())
    assert LINK in message.links and digest(message) == digest(parse(raw))
    assert (message.body.text.strip(), message.body.links) == ("Cheap watches", [])


def test_a_qr_code_in_the_body_itself_is_a_link():
    assert LINK in read(entity(with_inline_picture(qr_code(LINK)), "text/html"), Settings()).links


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("winmail.dat", documents.winmail({}, {"invoice.exe": b"placeholder"})),
        ("winmail.dat", documents.winmail({}, {"invoice": PROGRAM})),
        ("smime.p7m", documents.signed(mail("invoice.exe"))),
        ("invoice.exe.p7m", documents.signed(PROGRAM)),
        ("a.msg", files.outlook_message("", "", "invoice.exe")),
        ("a.rar", files.rar("a.txt", "invoice.exe")),
        *(("a", files.tar("a.txt", "invoice.exe", compression=kind)) for kind in ("", "gz", "bz2", "xz")),
        ("invoice.exe.gz", zlib.compress(b"placeholder", wbits=31)),
        ("a.ics", b"BEGIN:VCALENDAR\nATTACH;ENCODING=BASE64;X-FILENAME=a:" + base64.b64encode(PROGRAM)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_program_inside_is_a_program(name, content):
    assert policy_hit(mail(name, content)) == "programs"


def test_a_tarball_of_source_code_is_left_alone():
    assert policy_hit(mail("a.tar.gz", files.tar("main.c", "build.bat", compression="gz"))) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.docx", documents.word("a", "", {"word/vbaProject.bin": b""})),
        ("a.doc", files.old_word("a", "", **{"Macros/dir": b""})),
        ("a.zip", documents.zipped({"a.xlsm": b""})),
    ],
    ids=["new", "old", "zipped"],
)
def test_macros_are_a_sign_from_a_stranger_only(monkeypatch, name, content):
    assert findings(mail(name, content)) == {"MACROS": 2.5}
    monkeypatch.setattr("spamguard.checks.attachments.signs.has_good_record", lambda _: True)
    assert findings(mail(name, content)) == {}


@pytest.mark.parametrize(
    ("content", "reason", "points"),
    [
        (b"%PDF-1.4\n" + NOISE, Unread.DAMAGED, 0),
        (documents.pdf("a\n" * 1000, ""), Unread.LONG_FILE, 0),
        (files.compound({"EncryptedPackage": b""}), Unread.ENCRYPTED, 0),
        (zlib.compress(files.tar("a")[:512] + bytes(2**26), wbits=31), Unread.TOO_COSTLY, 2),
    ],
    ids=["damaged", "long", "encrypted", "bomb"],
)
def test_what_is_left_unread_is_a_finding(content, reason, points):
    (verdict,) = verdicts(mail("file", content))
    assert [(one.name, one.reason, one.points) for one in verdict.findings] == [
        ("PARTLY_UNREAD", reason, points)
    ]


def test_too_much_text_is_a_finding_and_displaces_no_short_part():
    long = entity("agenda\n" * 200_000)
    raw = multipart(long, entity(LINK), long)
    assert findings(raw) == {"PARTLY_UNREAD": 1} and parse(raw).links == [LINK]


def test_a_bomb_costs_that_part_alone():
    larger = documents.pdf(TEXT, LINK) + b" " * len(PDF_BOMB)
    message = read(carrying(part(PDF_BOMB), part(larger)), Settings())
    assert Unread.TOO_COSTLY in message.unread and LINK in message.links


def test_a_busy_worker_costs_the_sender_nothing(monkeypatch):
    monkeypatch.setattr("spamguard.containers.reading.MAX_WAIT_SECONDS", 0)
    assert findings(mail("a.pdf", documents.pdf(TEXT, LINK))) == {"PARTLY_UNREAD": 0}


def test_a_detached_signature_and_a_patch_need_no_child():
    raw = carrying(
        part(documents.signed(None), "filename=smime.p7s"), part(b"--- a\n+++ b\n", "filename=a.patch")
    )
    assert not PendingMessage(raw, Settings()).needs_child


def test_plain_mail_loads_no_reader():
    code = (
        "from spamguard.containers.reading import *; read(b'hi', Settings()); import sys; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"spamguard.containers.opening", "spamguard.child"} & set(modules)
