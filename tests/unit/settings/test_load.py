"""A settings file is read as people save it, and each mistake in it is named in one line."""

import pytest

from spamguard.errors import UserError
from spamguard.settings.load import MAX_FILE_BYTES
from spamguard.site import load_settings, settings_of


def test_no_file_means_the_defaults(home):
    assert load_settings(home, None) == settings_of()


def test_a_named_file_must_exist(home):
    with pytest.raises(UserError, match=r"other\.toml: No such file"):
        load_settings(home, home.folder / "other.toml")


def test_a_dangling_link_is_not_taken_for_no_file(home):
    home.settings.symlink_to("elsewhere")
    with pytest.raises(UserError, match="No such file"):
        load_settings(home, None)


def test_byte_order_mark_and_crlf(home):
    home.settings.write_bytes(b"\xef\xbb\xbf[policy]\r\n\r\ntag_at = 6\r\n")
    assert load_settings(home, None).policy.tag_at == 6.0


def test_a_huge_file_is_refused(home):
    with home.settings.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="larger than"):
        load_settings(home, None)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[policy]\ntag_ta = 5", "[policy] unknown setting `tag_ta`; did you mean `tag_at`?"),
        (
            '[user."a@x.example"]\nReject-At = 9',
            '[user."a@x.example"] unknown setting `Reject-At`; did you mean',
        ),
        ("[polcy]", "did you mean `policy`?"),
        ("[scan]\nzzz = 1", "choose from max_bytes"),
        ("tag_at = 5", "it belongs under [policy]"),
        ("policy = 5", "must be a table"),
        ("[domain.example.com]\ntag_at = 5", "quote a name with dots"),
        ("[user]\ntag_at = 5", "[user] needs a name"),
        ('[policy]\ntag_at = "5"', "[policy] tag_at: Expected a number, got text"),
        ("[policy]\ntag_at = nan", "[policy] tag_at"),
        ("[group.a]\nreject_at = inf", '[group."a"] reject_at'),
        ("[policy]\nreject_at = false", 'reject_at: Expected a number or "never"'),
        ('[user.a]\nreject_at = "off"', 'reject_at: Expected a number or "never"'),
        ("[policy]\nreject_at = 4", "reject_at (4) is below tag_at (5)"),
        ("[user.a]\nreject_at = 0", '[user."a"] reject_at (0) is below tag_at (5)'),
        ("[group.a]\ntag_at = 9\nreject_at = 8", "reject_at (8) is below tag_at (9)"),
        ('[group.a]\nmembers = "a@x.example"', "members: Expected a list"),
        ('[group.a]\nmembers = ["a@x.example, b@x.example"]', "is not an address"),
        ('[domain."*.example"]', "is not a domain"),
        ('[domain."Bücher.example"]\n[domain."xn--bcher-kva.example"]', "mean the same"),
        ('[user."A@x.example"]\n[user."a@X.example"]', "mean the same"),
        ('[user."a+lists@x.example"]', 'write "a@x.example"'),
        ('[user."a\\nb"]', "is not an address"),
        ('[aliases]\na = "b"\nb = "c"', "leads to another alias"),
        ("[aliases]\na = 1", "[aliases] `a`"),
        ('[marks]\nsubject_tag = "a\\r\\nBcc: b"', "one line of plain text"),
        ('[relay]\nlisten = "25"', "is not HOST:PORT"),
        ("[relay]\nclient_timeout = inf", "[relay] client_timeout: Expected a number <= 86400"),
        ("[policy", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_a_mistake_gets_one_line(home, text, complaint):
    home.settings.write_text(text, encoding="utf-8")
    with pytest.raises(UserError) as refusal:
        load_settings(home, None)
    [line] = str(refusal.value).splitlines()
    assert line.startswith(f"{home.settings}: ")
    assert complaint in line


def test_another_encoding_is_named(home):
    home.settings.write_text("[policy]", encoding="utf-16")
    with pytest.raises(UserError, match="save it as UTF-8"):
        load_settings(home, None)
