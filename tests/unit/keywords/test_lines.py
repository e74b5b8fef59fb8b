import pytest

from spamguard.checks.keywords.store import keyword_of, line_of, read_line
from spamguard.errors import UserError


@pytest.mark.parametrize(
    "line",
    [
        *("cheap pills,2,from Bob", "cheap pills;2;from Bob", "cheap pills\t2\tfrom Bob", "viagra, cialis"),
        *(
            "viagra, cialis, casino",
            "viagra, cialis, casino = 2",
            '"cheap pills","free cash"',
            "代开发票，六合彩、办证",
        ),
    ],
)
def test_several_keywords_or_columns_on_a_line_are_refused(line):
    with pytest.raises(UserError, match="columns"):
        read_line(line, 1)


@pytest.mark.parametrize(
    "line", ["buy now, pay later", "win $1,000,000 today", '"ready, set, win"', '"恭喜，中奖"']
)
def test_a_phrase_may_have_commas_and_is_exported_so(line):
    keyword = keyword_of(line, 1)
    assert read_line(line, 1)[0] == read_line(line_of(keyword), 5)[0] == keyword
