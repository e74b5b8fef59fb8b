"""What an entry says has become of each copy, as news comes in; and the entries that 0.2.0 stored."""

import time

import msgspec
import pytest
from msgspec.structs import replace

from spamguard.db.database import writing
from spamguard.history import news
from spamguard.history.index import catch_up
from spamguard.history.rows import key
from spamguard.history.tallies import Counts, overview
from spamguard.site import connect
from spamguard.smtp.replies import Reply
from spamguard.verdict import Action, Finding
from tests.support.cli.commands import run
from tests.support.history.samples import finished, found, news_of, record

pytestmark = pytest.mark.usefixtures("small_spans")

ANN, BOB = "ann@example.com", "bob@example.com"


def timelines(*options):
    return [
        {to["address"]: " ".join(event["state"] for event in to["timeline"]) for to in entry["recipients"]}
        for entry in found(*options)
    ]


def held(quarantine_id="c0ffee", **fields):
    message = finished(to={ANN: Action.QUARANTINE, BOB: Action.QUARANTINE}, days_ago=1, **fields)
    return replace(message, quarantine_id=quarantine_id, result="quarantined")


def counted(home):
    with connect(home) as connection:
        catch_up(connection)
        return overview(connection, time.time() - 3 * 86_400, time.time(), "hour").totals


@pytest.mark.parametrize("order", ["together", "news last", "news first"])
def test_news_joins_its_arrival_whichever_is_recorded_first(any_home, order):
    namesake, arrival = held("decade"), held()
    arrival.envelope = replace(arrival.envelope, login="Eve", queue_id="")
    record(any_home, namesake)
    told = [
        news_of(arrival, ANN, "c0ffee released: 250 queued as 4F2A"),
        news_of(arrival, BOB, "c0ffee expired"),
    ]
    batches = {
        "together": [[arrival, *told]],
        "news last": [[arrival], told],
        "news first": [told, [arrival]],
    }
    for batch in batches[order]:
        record(any_home, *batch)
        counted(any_home)
    joined = {ANN: "held released", BOB: "held expired"}
    assert timelines() == [{ANN: "held", BOB: "held"}, joined]
    for options in (["--state", "released"], ["--queue-id", "4f2a"], ["--login", "eve"]):
        assert timelines(*options) == [joined]
    assert len(found("--state", "held")) == 1
    assert counted(any_home) == Counts(quarantine=4, spam=4)


def test_news_without_an_arrival_is_an_entry_of_its_own(home):
    record(home, news_of(held(), ANN, "c0ffee deleted"))
    assert timelines() == [{ANN: "held deleted"}]
    assert "Deleted, after it was held because" in run("history")


@pytest.mark.parametrize(
    ("said", "timeline", "counts"),
    [
        ("delivered: 250 Ok", "waiting tagged", Counts(tag=1, spam=1)),
        ("refused, and still held: 550 No", "waiting undeliverable", Counts(undelivered=1, spam=1)),
        ("removed", "waiting given-up", Counts(undelivered=1, spam=1)),
    ],
)
def test_the_figures_follow_a_spooled_copy(any_home, said, timeline, counts):
    arrival = finished(to={ANN: Action.TAG}, days_ago=1)
    arrival.spooled = ((0, "5eed", Reply(451, "Later")),)
    record(any_home, arrival, *[finished(days_ago=9)] * 4)
    assert counted(any_home) == Counts(undelivered=1, spam=1)
    record(any_home, news_of(arrival, ANN, f"5eed {said}", "held"))
    assert (timelines("--to", ANN), counted(any_home)) == ([{ANN: timeline}], counts)


@pytest.mark.parametrize(
    ("action", "findings", "sentence"),
    [
        (Action.ACCEPT, [], "Delivered because it does not look like spam (1.0; mail is tagged from 5)."),
        (
            Action.ACCEPT,
            [("ALLOWED_SENDER", Action.ACCEPT)],
            "Delivered because the sender is on an allow list.",
        ),
        (Action.TAG, [("RULE_TAG", Action.TAG)], "Delivered tagged because a rule says so."),
        (
            Action.REJECT,
            [("RULE_TAG", Action.TAG), ("VIRUS", Action.REJECT)],
            "Rejected because it contains a virus.",
        ),
        (Action.REJECT, [("NOVEL", Action.REJECT)], "Rejected because it has the finding “NOVEL”."),
        (Action.DEFER, [("RATE_LIMITED", Action.DEFER)], "Deferred because the sender is over a rate limit."),
    ],
)
def test_the_sentence_names_what_decided(home, action, findings, sentence):
    found_in_it = tuple(Finding(name, 0.0, "", demand) for name, demand in findings)
    record(home, finished(to={ANN: action}, findings=found_in_it))
    assert found()[0]["recipients"][0]["explanation"] == sentence


# The server, the result, the verdict, and the timeline that they tell of.
STORED_BY_0_2_0 = [
    ("smtp", "delivered: 250 Ok", "tag", "tagged"),
    ("smtp", "refused: 554 No", "accept", "refused"),
    ("smtp", "deferred: 451 Later", "accept", "deferred"),
    ("smtp", "rejected: 550 Spam", "reject", "rejected"),
    ("smtp", "quarantined: 250 2.0.0 Ok: id c0ffee", "reject", "held"),
    ("smtp", "delivered, partly quarantined as decade: 250 Ok", "quarantine", "held"),
    ("milter", "accepted", "reject", "delivered"),
    ("spamd", "answered-CHECK", "reject", "advised-spam"),
    ("pipe", "marked", "accept", "advised-good"),
]


def test_entries_without_states_are_read_and_upgraded(any_home):
    rows = [*STORED_BY_0_2_0, ("quarantine", "decade released: 250 Ok", "quarantine", "released")]
    with connect(any_home) as connection, writing(connection):
        for number, (server, result, action, _) in enumerate(rows):
            at, to = time.time() - 99 + number, [ANN, action, 9.0, 5.0, "classifier", "", []]
            entry = [
                at,
                server,
                "",
                "",
                "",
                f"Q{number}",
                1,
                result,
                "刘洋 <ly@example.cn>",
                "",
                "",
                "",
                [to],
            ]
            keys = [f"\n{ANN}\t{action}\n", "\n<>\nly@example.cn\n", "", f" Q{number} {result} ", ""]
            connection.execute(
                "INSERT INTO history (at, recipients, senders, subject, queue_ids, message_id, entry) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                [at, *map(key, keys), msgspec.msgpack.encode(entry)],
            )
    assert timelines() == [{ANN: timeline} for *_, timeline in rows]
    with connect(any_home) as connection, writing(connection):
        news.upgrade(connection)
    expected = [{ANN: timeline} for *_, timeline in STORED_BY_0_2_0]
    expected[5] = {ANN: "held released"}
    assert timelines("--from", "刘洋") == expected
    assert timelines("--state", "refused") == [{ANN: "refused"}]
