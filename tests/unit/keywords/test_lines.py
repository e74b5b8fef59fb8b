"""Keywords as people type, paste and save them."""

import pytest

from spamguard.checks.keywords.store import keyword_of
from spamguard.checks.keywords.typed import line_of, read_text
from spamguard.errors import EntryError

TABLE = {"cheap pills": 2, "casino": 0.5}


def read(text):
    return {keyword.spelling: keyword.points for keyword in read_text(text, 1).keywords}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "cheap pills, casino, 发票",
            "cheap pills;casino；发票;",
            "cheap pills，casino、发票",
            "cheap pills,\ncasino,\n发票",
        ),
        *(
            '"cheap pills","casino",“发票”',
            "cheap pills\tcasino\t发票",
            "Keywords:\ncheap pills, casino\n发票",
        ),
        *("关键词,备注\ncheap pills,from Bob\ncasino,\n发票,常见", "cheap pills\ncasino,\n发票,"),
        *("1. cheap pills\n2) casino\n• 发票", "Drugs:\ncheap pills\n## Others\ncasino\n发票"),
        *("Please block: cheap pills, casino, and 发票.", "广告类：cheap pills、casino、发票。"),
    ],
)
def test_several_keywords(text):
    assert read(text) == {"cheap pills": 1, "casino": 1, "发票": 1}


@pytest.mark.parametrize(
    "text",
    [
        "cheap pills = 2, casino = 0.5",
        'cheap pills,2,from Bob\ncasino,0.5,"seen in May, twice"\n,,',
        "cheap pills;2;from Bob, in May\ncasino;0,5;",
        "cheap pills\t2\tfrom Bob\ncasino = .5",
        "cheap pills,2E+00,from Bob; twice\ncasino,0.5,a\tb",
        "sep=;\nKeyword;Points\ncheap pills;2\ncasino;0.5",
        "Keyword,Points\ncheap pills,2\ncasino,0.5",
        "Keyword\tPoints\ncheap pills\t2\ncasino\t0.5\nTotal\t2.5",
        "序号,关键词,分值\n1,cheap pills,2\n2,casino,0.5\n合计,,2.5",
        "Keyword = Points\ncheap pills = 2\ncasino = 0.5",
        "Begriff;Punkte;Notiz\ncheap pills;2;a\ncasino;0,5;b",
        "Our list,,\n序号，分值，关键词\n1，2，cheap pills\n2，0.5，casino",
        'Our list\n"cheap pills"\t"２"\n"casino"\t"0.5"',
    ],
)
def test_points_columns_and_headings(text):
    assert read(text) == TABLE


def test_what_is_left_out_is_known():
    typed = read_text("keyword,points,note\npills,,from Bob; twice", 3)
    assert (typed.headings, typed.has_more_columns) == (["keyword,points,note"], True)
    assert typed.keywords == typed.without_points == [keyword_of("pills", 3)]
    assert read("pills,,from Bob\ncasino,2,\npoker,2,") == {"pills": 1, "casino": 2, "poker": 2}
    assert read("keyword,points") == {}
    assert read("keyword") == {"keyword": 1}


@pytest.mark.parametrize(
    "line",
    [
        "casino, 888, poker",
        "pills,2,casino,3",
        "pills   2",
        "pills = 1,5",
        "1,pills,2",
        "pills,many",
        "pills (2)",
        'pills,2,"first line',
        "a*",
    ],
)
def test_an_unclear_line_is_named(line):
    with pytest.raises(EntryError, match="line 3") as refusal:
        read(f"fine,1\ngood,2\n{line}")
    assert refusal.value.typed == line


@pytest.mark.parametrize(
    "phrase",
    [
        "buy now, pay later",
        "win $1,000,000",
        "恭喜，中奖",
        'say "hi", ok',
        "#1",
        "terms",
        "total",
        "1. win",
        "ADV:",
    ],
)
def test_any_phrase_is_exported_so_that_it_is_read_back(phrase):
    assert read(line_of(keyword_of(phrase, 2)) + "\nmore") == {phrase: 2, "more": 1}
