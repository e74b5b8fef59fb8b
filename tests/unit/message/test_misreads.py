"""Text that is easily decoded as something else. The samples are model-written."""

import base64
import random

import pytest

from spamguard.message.disguises import undisguise
from spamguard.message.parse import parse
from spamguard.message.transfer import decode_body
from tests.support.message.samples import entity, multipart, words

POLISH = "Zażółć gęślą jaźń"
GERMAN = "Grüße aus Köln, bis später."


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ("name*=windows-1251''%F1%F7%B8%F2.pdf", "счёт.pdf"),
        ("name*0*=iso-8859-2'pl'op%B3; name*1*=at%EA; name*2=.pdf", "opłatę.pdf"),
        ("name*=utf-16be''%00a%00.%00e%00x%00e", "a.exe"),
        ("name*=nonsense''caf%E9.pdf", "café.pdf"),
    ],
)
def test_the_charset_of_a_file_name(parameter, name):
    message = parse(multipart(entity("x"), entity("%PDF", f"application/pdf; {parameter}")))
    assert message.attachments[0].name == message.files[0].name == name


@pytest.mark.parametrize("label", ["", "; charset=us-ascii", "; charset=unknown-8bit"])
@pytest.mark.parametrize(
    "head",
    [
        '<meta charset="iso-8859-2">',
        '<META http-equiv=Content-Type content="text/html; charset=ISO-8859-2">',
        '<?xml version="1.0" encoding="latin2"?>',
    ],
)
def test_a_page_names_its_own_charset(label, head):
    assert parse(entity(f"{head}<p>{POLISH}".encode("latin2"), f"text/html{label}")).text == POLISH


def test_the_label_of_the_part_overrules_that_of_the_page():
    page = f"<meta charset=koi8-r>{GERMAN}".encode("latin1")
    assert parse(entity(page, "text/html; charset=iso-8859-1")).text == GERMAN
    assert parse(entity(page.replace(b"koi8-r", b"utf-16"), "text/html")).text == GERMAN


@pytest.mark.parametrize("text", [GERMAN, GERMAN + "!", GERMAN + "!!", GERMAN * 9])
@pytest.mark.parametrize("stray", [" unsubscribed", "\nunsubscribe\n", "\n\nSent from my phone.", " bye"])
def test_words_after_base64(text, stray):
    body = base64.encodebytes(text.encode()).rstrip() + stray.encode()
    assert parse(entity(body, "text/plain; charset=utf-8", "base64")).text == text


def test_no_end_of_real_base64_is_taken_for_words():
    for size in range(1, 600):
        data = random.Random(size).randbytes(size)
        assert decode_body(base64.encodebytes(data), "base64") == data


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("ғʀᴇᴇ ᴏғғᴇʀ, ǫᴜɪᴄᴋ ᴄᴀsʜ ꜰᴏʀ ʏᴏᴜ", "free offer, quick cash for you"),
        ("ᏢᎪᎩ ꓠꓳꓪ", "PAY NOW"),
        ("ƒrɛɛ ɱoney", "free money"),
        ("вoпus l\u05e1an", "bonus loan"),
        ("Это новый товар, нет", "Это новыи товар, нет"),
        ("He wrote the word нет at the end of his long letter to us", None),
    ],
)
def test_look_alikes(disguised, plain):
    assert undisguise(disguised) == (plain or disguised)


@pytest.mark.parametrize("quoted", ["", "> "])
def test_inline_pgp_is_not_words(quoted):
    signature = base64.encodebytes(random.Random(0).randbytes(200)).decode()
    text = (
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nSee\nyou\n-----BEGIN PGP SIGNATURE-----\n"
        f"Version: GnuPG v2\n\n{signature}=AbC1\n-----END PGP SIGNATURE-----\n"
    )
    assert words(entity(text.replace("\n", "\n" + quoted))).replace(">", "").split() == ["See", "you"]


def test_armour_hides_no_words():
    assert (
        words(entity("-----BEGIN PGP MESSAGE-----\nCheap\nwatches\n-----END PGP MESSAGE-----"))
        == "Cheap watches"
    )
