import pytest

from spamguard.message import headers


@pytest.mark.parametrize(
    ("entity", "names", "body"),
    [
        (b"sUBJECT: a\nCc: b\n\ntext\nTo: c\n", ["subject", "cc"], b"text\nTo: c\n"),
        (b"Subject: a\nCc: b\nstray\n\ntext", ["subject", "cc"], b"stray\n\ntext"),
        (b"Cc: b\nstray\nSubject: a\n\ntext", ["cc", "subject"], b"text"),
        (b"stray\nSubject: a\nstray\nCc: b\n\ntext", ["subject", "cc"], b"text"),
        (b"Subject: a\n--edge\nTo: c\n\ntext", ["subject"], b"--edge\nTo: c\n\ntext"),
        (b"\nSubject: a\n\ntext", [], b"Subject: a\n\ntext"),
        (b"Subject: a", ["subject"], b""),
    ],
)
def test_a_stray_line_begins_the_body_unless_a_sure_field_follows(entity, names, body):
    fields, rest = headers.split(entity)
    assert (list(fields), rest) == (names, body)
