"""What is read of mail that is padded or built to be costly."""

import pytest

from spamguard.containers.reading import read
from spamguard.message import mime
from spamguard.message.addresses import senders_of
from spamguard.message.html import MAX_TAGS
from spamguard.message.links import hosts_of
from spamguard.message.parse import TOO_MANY_PARTS, parse
from spamguard.message.record import Unread
from spamguard.message.transfer import decode_base64, decode_body
from spamguard.settings import Settings
from tests.support.message.samples import entity, multipart
from tests.support.phishing.mail import mail, signs

PADDING = "x" * 5000


@pytest.mark.parametrize(
    "field",
    [
        f'"{PADDING}" <eve@spam.example>',
        "x" + "\n " * 5000 + "<eve@spam.example>",
        f"{PADDING} <eve@spam.example> ({PADDING})",
        f'"{PADDING[:4077]}<ann@good.example>" <eve@spam.example>',
        f'"{PADDING * 100}" <eve@spam.example>',
        f"{PADDING}\nFrom: eve@spam.example\nFrom: {PADDING}",
    ],
    ids=["name", "folds", "both sides", "decoy at the limit", "huge", "other fields"],
)
def test_padding_hides_no_author(field):
    raw = f"From: {field}\n\nHello\n".encode()
    assert senders_of("", parse(raw).headers["from"], raw) == {"eve@spam.example"}


@pytest.mark.parametrize("spaces", [500, 5000])
def test_a_padded_name_still_claims_its_brand(spaces):
    assert "NAME_CLAIMS_BRAND" in signs(mail(author=f'"PayPal{" " * spaces}" <eve@spam.example>'))


@pytest.mark.parametrize(
    "start",
    [
        f"http://{PADDING}@",
        f"HTTPS://{'a@' * 5000}",
        f"//{PADDING}@",
        "http:" + "/" * 5000,
        "http://" + "\t" * 5000,
    ],
    ids=["user-info", "many", "no scheme", "slashes", "tabs"],
)
def test_padding_hides_no_host(start):
    links = parse(entity(f'<a href="{start}spam.example/{PADDING}">Open</a>', "text/html")).links
    assert hosts_of(links) == {"spam.example"}


def test_padded_user_info_is_still_a_sign():
    assert "LINK_WITH_USER_INFO" in signs(mail(to=f"https://bank.example{PADDING}@spam.example/"))


def test_parts_with_too_much_to_declare_are_read_as_text():
    padding = [entity("", f"a/b; name={PADDING}")] * 40
    message = parse(multipart(*padding, entity("the offer")))
    assert TOO_MANY_PARTS in message.traits and message.text.endswith("the offer")


def test_saved_messages_share_one_limit_of_parts():
    def saved(name, parts):
        inner = multipart(*[entity("a")] * parts, entity("", f"a/b; name={name}"), boundary="c")
        return entity(inner, "a/b; name=saved.eml")

    message = read(multipart(saved("first", mime.MAX_PARTS - 9), saved("second", 9)), Settings())
    assert [file.name for file in message.files] == ["saved.eml", "first"]
    assert message.unread == [Unread.TOO_MANY_PARTS]


def test_uuencoded_lines_cannot_swell():
    body = b"begin 644 a\n" + b"_\n" * 10_000
    assert len(decode_body(body, "uuencode")) < 3 * len(body)


def test_a_character_too_many_costs_no_piece_of_base64():
    assert decode_base64(b"YQ==A=Y!\nmNkA==ZQ") == b"abcde"


def test_a_few_encoded_levels_are_read_and_no_more():
    level = entity("", "message/rfc822", "quoted-printable")
    assert parse(level * 3 + entity("the offer")).text == "the offer"
    assert TOO_MANY_PARTS in parse(level * 10 + entity("the offer")).traits


def test_text_after_too_many_tags_is_still_read():
    assert parse(entity("<div>" * (MAX_TAGS + 1) + "the offer", "text/html")).text == "the offer"
