"""What is tagged without any settings, and what is left alone."""

import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.message import files
from spamguard.message.parse import parse
from spamguard.message.record import Attachment
from tests.support.attachments.samples import (
    NOISE,
    PDF,
    PROGRAM,
    carrying,
    mail,
    part,
    policy_hit,
    verdicts,
    zipped,
)
from tests.support.message.samples import entity


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        *[
            (name, "programs")
            for name in ("setup.exe", "SETUP.ExE", "a.scr. . ", "setup-1.2.msi", "a.exe\0.txt")
        ],
        *[
            (name, "scripts")
            for name in ("run.bat", "invoice.js", "pdf.js", "C:\\mail\\a.vbs", "a.v\u200bbs")
        ],
        *[(name, "disguised") for name in ("a.pdf.exe", "a.jpg   .scr", "a.doc.js.", "a\u202efdp.exe")],
        ("a" + " " * 3000 + ".exe", "disguised"),
        ("a.exe" + " " * 3000, "programs"),
        *[
            (name, None)
            for name in ("fix.patch", "a.c", "a.py", "a.sh", "a.ps1", "a.json", "a.exe.txt", "exe")
        ],
        *[(name, None) for name in ("example.com", "Homepage.url", "a.tar.gz", "\u202bדוח\u202c.pdf")],
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_names(name, policy):
    assert policy_hit(mail(name)) == policy


@pytest.mark.parametrize(
    "attached",
    [
        part(b"x", 'filename="=?utf-8?B?5Y+R56WoLmV4ZQ==?="'),
        part(b"x", 'filename="=?utf-8?Q?a.e?= =?utf-8?Q?xe?="'),
        part(b"x", "filename*=utf-8''a%2Eexe"),
        part(b"x", 'filename*1="xe";\n filename*0="a.e"'),
        part(b"x", "filename=a.exe; filename*=utf-8''a.txt"),
        part(b"x", "filename=a.txt; filename*=utf-8''a.exe"),
        part(b"x", "filename=a.txt; filename=a.exe"),
        part(b"x", "filename=my file.exe"),
        part(b"x", r'filename="a.txt\"b.exe"'),
        part(b"x", "filename=a.txt", "text/plain; name=a.exe"),
        part(b"x", "filename=a.exe", "text/plain; name=a.txt"),
        part(b"x", "filename=a.exe", "message/rfc822"),
        part(b"x", "filename=a.exe", "application/octet-stream; x-spam-type=original"),
        part(PROGRAM),
        part(PROGRAM, "filename=www.example.com"),
        entity(carrying(part(b"x", "filename=a.exe"), boundary="inner"), "message/rfc822"),
        part(mail("a.exe"), "filename=saved.eml"),
    ],
    ids=range(17),
)
def test_ways_to_attach_a_program(attached):
    assert policy_hit(carrying(attached)) == "programs"


@pytest.mark.parametrize(
    ("content", "policy"),
    [
        (PROGRAM, "disguised"),
        (Path(sys.executable).read_bytes()[:4096], "disguised"),
        (PDF, None),
        (b"", None),
        (b"MZ is the code for Mozambique.\n", None),
        (b"#!/bin/sh\nmake\n", None),
        *[(bytes([first]) + NOISE, None) for first in b"\x8c\xb8\xe9\xeb"],
    ],
    ids=range(10),
)
def test_content(content, policy):
    assert policy_hit(mail("report.pdf", content)) == policy


@pytest.mark.parametrize(
    ("name", "members", "policy"),
    [
        ("a.zip", ["docs/a.txt", "docs/setup.exe"], "programs"),
        ("a.zip", ["invoice.js"], "scripts"),
        ("a.zip", ["发票\u202efdp.js", "a.css"], "disguised"),
        ("a.zip", ["[Content_Types].xml", "a.exe"], "programs"),
        ("a.dat", ["a.exe"], "programs"),
        ("a.docx", ["a.exe"], "programs"),
        ("a.zip", ["a.txt", "a.exe/"], None),
        ("a.zip", ["app/package.json", "app/index.js", "app/jquery.csv.js", "app/build.bat"], None),
        ("a.docx", ["[Content_Types].xml", "word/webextensions/a.js"], None),
        ("a.epub", ["mimetype", "quiz.js"], None),
        ("a.xpi", ["manifest.json", "background.js"], None),
    ],
)
def test_zips(name, members, policy):
    assert policy_hit(mail(name, zipped(*members))) == policy


def test_a_zip_that_is_cut_short():
    assert policy_hit(mail("a.zip", zipped("a.txt", "a.exe", "b.txt", content=NOISE)[:7000])) == "programs"


@pytest.mark.parametrize("photo_bytes", [800_000, 5_000_000])
def test_photographs_around_it_hide_no_program(photo_bytes):
    photo = part(b"\xff\xd8\xff" + bytes(photo_bytes), "filename=a.jpg")
    assert policy_hit(carrying(photo, part(PROGRAM, "filename=invoice.pdf"), photo)) == "disguised"


@pytest.mark.parametrize(
    "change", [bytes.replace, lambda data, *how: data[::-1].replace(b"exe.", b"txt.", 1)[::-1]]
)
def test_either_of_a_zips_two_lists_counts(change):
    assert policy_hit(mail("a.zip", change(zipped("a.exe"), b".exe", b".txt", 1))) == "programs"


def test_a_zip_after_other_bytes():
    assert policy_hit(mail("a.zip", NOISE + zipped("a.exe"))) == "programs"


def test_a_document_stored_in_a_zip_is_not_opened():
    book = zipped("mimetype", "quiz.js")
    assert policy_hit(mail("a.zip", zipped("a.epub", content=book, compression=zipfile.ZIP_STORED))) is None


def test_chinese_names_in_a_zip():
    archive = zipped("x" * 10 + ".doc").replace(b"x" * 10, "增值税发票".encode("gbk"))
    assert parse(mail("a.zip", archive)).files[0].members == ("增值税发票.doc",)


def test_the_members_of_all_zips_are_bounded_together(monkeypatch):
    monkeypatch.setattr(files, "MAX_MEMBERS", 4)
    raw = carrying(*[part(zipped("a", "b", "c"), f"filename={number}.zip") for number in range(3)])
    assert [len(file.members) for file in parse(raw).files] == [3, 1, 0]


def test_many_harmless_files_do_not_hide_a_program():
    padding = [part(b"x", f"filename={number}.txt") for number in range(300)]
    assert policy_hit(carrying(*padding, part(b"x", "filename=a.exe"))) == "programs"


def test_the_classifier_sees_only_what_is_declared():
    message = parse(carrying(part(zipped("a.exe"), "filename=a.pdf", "application/pdf; name=b.exe")))
    assert message.attachments == [Attachment("a.pdf", "application/pdf")]


def test_a_name_cannot_disguise_itself_in_the_reason():
    (verdict,) = verdicts(mail("a\u202efdp.exe"))
    assert (verdict.action, verdict.decided_by) == ("tag", "rules")
    assert verdict.findings[0].reason.startswith("'a\\u202efdp.exe' (application/octet-stream)")


@given(st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=4), st.integers(0, 4)), max_size=6))
def test_a_damaged_zip_is_still_judged(damage):
    archive = bytearray(zipped("a.txt", "发票.doc"))
    for at, inserted, removed in damage:
        archive[at : at + removed] = inserted
    assert policy_hit(carrying(part(archive, "filename=a.zip"), part(PROGRAM))) == "programs"


def test_a_forwarded_message_is_no_script_whatever_its_subject():
    forwarded = entity("Subject: About Node.js\n\nWhich version?\n", 'message/rfc822; name="About Node.js"')
    assert [verdict.action for verdict in verdicts(carrying(forwarded))] == ["accept"]
