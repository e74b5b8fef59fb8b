"""The overview shows the history's own figures, in charts that stay within their plots."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.console import charts
from spamguard.console.language import TITLES
from spamguard.console.pages.overview import PERIODS
from spamguard.history.tallies import Counts
from spamguard.verdict import Action, Finding
from tests.programs import spamguard
from tests.support.cli.commands import run
from tests.support.console.site import POSTMASTER, html, running, text
from tests.support.history.samples import finished, record

counts = st.builds(Counts, *[st.integers(0, 10**9)] * 4)


@pytest.mark.parametrize(
    ("period", "shown"),
    [
        ("day", "2 1 1 0 0"),
        ("week", "3 1 1 0 1"),
        ("month", "4 1 1 1 1"),
        ("no such period", "2 1 1 0 0"),
    ],
)
def test_each_period_counts_its_own_mail(home, console, period, shown):
    record(
        home,
        finished(days_ago=31),
        finished(days_ago=20, to={"bob@example.com": Action.QUARANTINE}),
        finished(days_ago=3, to={"bob@example.com": Action.REJECT}),
        finished(to={"ann@example.com": Action.ACCEPT, "bob@example.com": Action.TAG}),
    )
    response = console.client(POSTMASTER).get("/overview", params={"period": period})
    assert text(response, ".stat strong") == shown
    assert len(html(response).css("#timeline rect")) == int(shown[0])


@pytest.mark.parametrize(("language", "word"), [("en", "Deferred"), ("zh", "已暂缓")])
def test_deferred_mail_is_shown_but_counted_as_a_message_only_once_it_is_taken(home, console, language, word):
    client = console.client(POSTMASTER, headers={"Accept-Language": language})
    record(home, *[finished(to={"bob@example.com": Action.DEFER})] * 2)
    assert text(client.get("/overview"), ".stat strong") == "0 0 0 0 0 2"
    record(home, finished())
    overview = client.get("/overview")
    assert text(overview, ".stat strong") == "1 1 0 0 0 2"
    assert text(overview, ".stat.defer span") == text(overview, ".legend .defer") == word
    assert len(html(overview).css("#timeline rect.defer")) == 1
    assert text(overview, ".ranking .number") == "1"
    found = client.get("/history", params={"action": "defer"})
    assert text(found, "tbody .badge") == f"{word} {word}"
    assert text(client.get(html(found).css_first("tbody a").attrs["href"]), ".verdict .badge") == word


def test_senders_and_findings_are_ranked_and_stay_text(any_home):
    hostile = "<img/src=x>'\"@spam.example"
    keywords = [Finding("KEYWORDS", 1, "")]
    record(any_home, finished("ann@client.example"), *[finished(hostile, findings=keywords)] * 2)
    with running(any_home) as console:
        response = console.client(POSTMASTER).get("/overview")
        assert (
            text(response, ".ranking .theirs") == f"{hostile} ann@client.example {TITLES['KEYWORDS'].english}"
        )
        assert text(response, ".ranking .number") == "2 1 2"
        assert not html(response).css("img")


def test_a_new_site_is_told_what_to_do(home, console):
    assert "spamguard train" in text(console.client(POSTMASTER).get("/overview"), "#model")
    home.settings.write_text("[history]\nkeep_days = 0\n")
    assert "history.keep_days" in text(console.client(POSTMASTER).get("/overview"))


def test_the_model_is_described_with_what_people_have_reported(trained_home, console):
    run("learn", "--ham", "--user", "ann@example.com", *map(str, sorted(spamguard.SPAM.iterdir())[:2]))
    shown = text(console.client(POSTMASTER).get("/overview"), "#model")
    assert "Less than an hour old" in shown
    assert "50 good messages and 50 spam" in shown
    assert "Good mail flagged 0.0% 0 of " in shown
    assert "0 as spam and 2 as good mail" in shown


@pytest.mark.parametrize("path", ["/overview", "/reports", "/reports.csv", "/keywords"])
def test_the_whole_site_is_for_the_postmaster_alone(console, path):
    assert console.client("ann@example.com").get(path).status_code == 403
    assert console.client().get(path).url.path == "/login"


def test_a_week_begins_at_midnight_though_the_clocks_change_in_it(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        start = time.localtime(PERIODS["week"].start(time.mktime((2030, 4, 2, 0, 30, 0, 0, 0, -1))))
    time.tzset()
    assert start[:5] == (2030, 3, 27, 0, 0)


@given(st.dictionaries(st.integers(-200, 200), counts), st.floats(-1000, 1000))
def test_a_distribution_loses_no_message_and_stays_in_its_plot(scores, threshold):
    chart = charts.distribution(scores, threshold)
    assert charts.summed(Counts(**column.counts) for column in chart.columns) == charts.summed(
        scores.values()
    )
    assert all(0 <= at <= 100 for at in [chart.threshold, *(tick.at for tick in chart.labels + chart.levels)])
    for column in chart.columns:
        assert 0 <= column.left <= 100 - chart.column_width
        # The least height of a segment may lift a stack a few pixels, into the figure's padding.
        assert all(one.start > -2 and one.start + one.length <= 100.001 for one in column.segments)


def test_a_column_is_as_tall_as_the_axis_says():
    chart = charts.timeline({0: Counts(1000, 500), 86_400: Counts(reject=1)}, "day")
    assert chart.levels[0] == (100, "0")
    assert chart.levels[-1] == (0, "1.5k")
    assert [round(one.start) for one in chart.columns[0].segments] == [33, 0]
    assert chart.columns[1].segments[0].length > 0.5


@pytest.mark.parametrize("path", ["/overview?period=month", "/reports", "/lists", "/keywords"])
def test_long_names_do_not_widen_a_page_on_a_phone(home, browse, path):
    long = f"{'w' * 60}@{'w' * 60}.example"
    record(home, finished(long, to={long: Action.TAG}, findings=[Finding("W" * 40, 1, "")]))
    run("block", "add", long, "--user", long, "--note", "w" * 400)
    run("keywords", "add", "w" * 90, "--user", long)
    page = browse(POSTMASTER, viewport={"width": 360, "height": 700})
    page.goto(path)
    assert long in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
