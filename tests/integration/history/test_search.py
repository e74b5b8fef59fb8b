"""`spamguard history`: what each option finds, and how it is shown."""

from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamguard.cli.times import period
from spamguard.history.index import catch_up
from spamguard.history.rows import MAX_FIELD_CHARACTERS
from spamguard.site import connect
from spamguard.verdict import Action, Finding
from tests.support.cli.commands import query, refusal, run
from tests.support.history.samples import finished, found, record

SEARCHES = {
    "--from Bounce@Mail.Shop.example": "a",
    "--from news@brand.example": "a",
    "--from shop.example": "a",
    "--from *@brand.example": "a",
    "--from hop.example": "",
    "--from ounce@mail.shop.example": "",
    "--from boss@bank.example": "",  # Only a display name.
    "--from bücher.example": "b",
    "--from <>": "c",
    "--to ann@example.com": "ab",
    "--to INFO+x@example.com": "ab",
    "--to example.com": "ab",
    "--to carol": "c",
    "--to ANN": "ab",
    "--to info": "b",
    "--to ann@exam": "ab",
    "--to <ann>": "",
    "--to <carol>": "c",
    "--to example.co": "",
    "--to accept": "",
    "--from 刘洋": "b",
    "--from 洋": "b",
    "--from liuyang": "b",
    "--from liuyang@": "b",
    "--from 刘洋<liuyang@example.com>": "b",
    "--from 刘洋＜liuyang@example.com＞，": "b",
    "--from mailto:liuyang@example.com": "b",
    "--from example.com": "b",
    "--from Dr.Li": "c",
    "--from li.wei": "c",
    "刘洋": "b",
    "发票": "b",
    "bob": "a",
    "ann --state tagged": "",
    "strasse --state tagged": "a",
    "--state delivered": "ab",
    "--state rejected": "c",
    "--state released": "",
    "--to nn@example.com": "",
    "--action TAG": "a",
    "--to bob@example.com --action tag": "a",
    "--to ann@example.com --action tag": "",
    "--subject STRASSE": "a",
    "--subject 发票": "b",
    "--subject %": "c",
    "--queue-id ours1": "abc",
    "--queue-id 4F2A": "a",
    "--queue-id 4F2": "",
    "--queue-id 1abc-00": "b",
    "--message-id <b>": "b",
    "--message-id c": "c",
    "--since 2d": "bc",
    "--until 2d": "a",
    "--since 1w --until 1h": "ab",
    "--on 2001-01-01": "",
    "--limit 2": "bc",
}


def letters(options):
    return "".join(entry["message_id"][1] for entry in found(*options.split()))


@pytest.mark.usefixtures("small_spans")
def test_searches(any_home):
    with any_home.settings.open("a") as file:
        file.write('\n[aliases]\n"info@example.com" = "ann@example.com"')
    both = {"Ann+shop@Example.com": Action.ACCEPT, "bob@example.com": Action.TAG}
    author = '"<boss@bank.example>" <News@brand.example>'
    info, carol = {"info@example.com": Action.ACCEPT}, {"carol": Action.REJECT}
    record(
        any_home,
        finished(
            "bounce@mail.shop.example",
            both,
            3,
            "250 as 4F2A",
            author=author,
            subject="Straße",
            message_id="<a>",
        ),
        finished(
            "x@xn--bcher-kva.example",
            info,
            1,
            "250 id=1abc-00",
            subject="本月发票到了",
            message_id="<b>",
            author="刘洋 <liuyang@example.com>",
        ),
        finished("", carol, subject="50% off", message_id="<c>", author='"Dr.Li" <li.wei@example.com.cn>'),
    )
    assert {options: letters(options) for options in SEARCHES} == SEARCHES
    with connect(any_home) as connection:
        assert catch_up(connection)
    assert {options: letters(options) for options in SEARCHES} == SEARCHES


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text(st.sampled_from("a发\0\x1b\x9b\r\n\u202e\ud800\udcff"), max_size=9), st.sampled_from([1, 2000])
)
def test_any_text_is_kept_in_bounds_and_shown_inert(any_home, piece, times):
    text = piece * times
    findings = (Finding("RULE", 1.0, text),)
    record(
        any_home, finished(text, {text: Action.TAG}, 0, text, findings, subject=f"\0end{text}", author=text)
    )
    (entry,) = found("--subject", "END", "--limit", 1)
    assert len(entry["outcome"]) == min(len(text), MAX_FIELD_CHARACTERS)
    table = run("history", "--limit", 1).split("\n")
    assert len(table) <= 11
    assert all(line.isprintable() for line in table)


@pytest.mark.parametrize(
    "typed", ["刘洋 <ly@example.cn>", "ly@example.cn (刘洋)", "刘洋 LY@example.cn", '"刘洋"']
)
def test_a_sender_is_found_as_mail_programs_show_it(home, typed):
    record(home, finished(author="刘洋 <ly@example.cn>"), finished(author="刘海 <kelly@example.cn>"))
    assert [entry["author"] for entry in found("--from", typed)] == ["刘洋 <ly@example.cn>"]


def test_a_search_for_a_recipient_shows_only_their_row(home):
    record(home, finished(to={"ann@example.com": Action.ACCEPT, "bob@example.com": Action.TAG}))
    for options in (["--to", "Bob <bob@example.com>"], ["bob"], ["--state", "tagged"], ["--action", "tag"]):
        shown = run("history", *options)
        assert "bob@example.com  tagged" in shown
        assert "ann@example.com" not in shown


def test_no_link_is_stored(home):
    link = "https://shop.example/secret"
    record(home, finished(findings=(Finding("LINK", 1.0, f"cites {link}"),), links=(link,)))
    assert "secret" not in str(query(home, "SELECT * FROM history"))
    assert "+1.0 LINK: cites" in run("history")


@pytest.mark.parametrize(
    ("text", "start", "seconds"),
    [
        ("2h", "2027-01-06 10:00", 0),
        ("1h30m", "2027-01-06 10:30", 0),
        (" 3 Days ago", "2027-01-03 12:00", 0),
        ("yesterday", "2027-01-05", 86_400),
        ("Monday 2pm", "2027-01-04 14:00", 60),
        ("9:30", "2027-01-06 09:30", 60),
        ("24 Dec", "2026-12-24", 86_400),
        ("Jan 2, 2027", "2027-01-02", 86_400),
        ("2027-01-02 14:30:05", "2027-01-02 14:30:05", 1),
        ("2027-01-02T10:15:00Z", "2027-01-02 10:15+00:00", 1),
    ],
)
def test_times(text, start, seconds):
    expected = datetime.fromisoformat(start).timestamp()
    assert period(text, datetime(2027, 1, 6, 12)) == (expected, expected + seconds)


def test_bad_options():
    assert "is not a time" in refusal("history", "--since", "soon")
    assert "is not a time" in refusal("history", "--until", "01/02/2027")
    assert "a day" in refusal("history", "--on", "2h")
    assert "to look for" in refusal("history", "--to", " ")
    assert "swap them" in refusal("history", "--since=1h", "--until=2h")


def test_a_search_makes_no_database(home):
    assert found() == []
    assert not home.database.exists()
