"""`spamguard allow` and `spamguard block`, and their text files."""

import pytest

from tests.support.cli.commands import query, refusal, run
from tests.support.lists.mail import ANN, BOB, configure

CLEAN = "ann@else.example\nbücher.example # Books\n192.0.2.0/24 expires=2090-01-31\n"


@pytest.mark.both_engines
def test_an_entry_is_on_one_list_at_a_time():
    assert "mail from else.example for site" in run("block", "add", "@Else.example")
    assert "other list" in run("allow", "add", "*.else.example")
    assert (run("block", "list"), run("allow", "list")) == ("", "else.example\n")


@pytest.mark.both_engines
def test_removing_is_all_or_nothing_and_minds_the_owner():
    run("block", "add", "--user", ANN, "a.example", "b.example")
    assert "not on the block list of site" in refusal("block", "remove", "a.example")
    assert "c.example" in refusal("block", "remove", "--user", ANN, "a.example", "c.example")
    run("block", "remove", "--user", ANN, "@B.example")
    assert run("block", "list").split() == ["a.example", f"user={ANN}"]
    assert not run("block", "list", "--user", BOB) + run("block", "list", "b.example")


@pytest.mark.both_engines
def test_export_and_import_round_trip(home, tmp_path):
    configure('[group."100% sales"]\nmembers = []')
    run("block", "import", "-", stdin=CLEAN)
    run(
        "block", "add", "--group", "100% sales", "--note", "# 发票\nuser=x", "--expires", "2w", "a.example/?b"
    )
    run("block", "add", "--user", ANN, "*.zip", "http://[2001:db8::1]/a")
    run("block", "add", "--domain", "example.com", "2001:db8::/32")
    everything = "SELECT * FROM list_entries ORDER BY owner, entry"
    before = query(home, everything)
    run("block", "export", tmp_path / "list")
    query(home, "DELETE FROM list_entries")
    run("block", "import", tmp_path / "list")
    assert len(before) == 7
    assert query(home, everything) == before


@pytest.mark.both_engines
def test_one_users_list_can_be_given_to_another():
    run("allow", "add", "--user", ANN, "a.example")
    run("allow", "import", "--user", BOB, "-", stdin=run("allow", "export", "--user", ANN))
    assert run("allow", "export", "--user", BOB) == "a.example\n"


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n\n# A comment\n"])
def test_a_file_as_people_save_it(line_end):
    run("block", "import", "--user", ANN, "-", stdin=CLEAN)
    run("block", "import", "--user", BOB, "-", stdin=CLEAN.replace("\n", line_end).encode("utf-8-sig"))
    assert run("block", "export", "--user", ANN) == run("block", "export", "--user", BOB) != ""


@pytest.mark.parametrize(
    "line",
    [
        b"nonsense",
        b"a.example sells pills",
        b"a.example expires=1/2/2090",
        b"a.example group=no",
        b"\xfc.example",
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(tmp_path, line):
    (tmp_path / "list").write_bytes(b"fine.example\n\n" + line)
    assert "line 3" in refusal("block", "import", tmp_path / "list")
    assert not run("block", "list")


@pytest.mark.both_engines
def test_an_expiry_that_has_passed():
    assert "has passed" in refusal("block", "add", "--expires", "2020-01-01", "a.example")
    assert "left out: 1" in run("block", "import", "-", stdin="a.example expires=2020-01-01")


def test_an_expiry_is_a_span_as_the_history_takes_it():
    for span in ("30 days", "1y", "1H 30m"):
        assert "until" in run("block", "add", "--expires", span, "a.example")
    assert "not an expiry" in refusal("block", "add", "--expires", "999999999y", "a.example")


def test_the_settings_can_be_named_before_the_subcommand(tmp_path):
    (tmp_path / "other.toml").write_text("[group.sales]\nmembers = []")
    assert "sales" in run("block", "--config", tmp_path / "other.toml", "add", "--group=sales", "a.example")


def test_entries_are_read_as_they_are_pasted():
    said = run("block", "add", "Amazon.com <deals@wave4.example>；https://a.example/x,")
    assert "links to a.example/x for site. This covers only links" in said
    run("block", "import", "-", stdin=f'"Lee, Ann" <lee=x@b.example>, c.example user={ANN} # Both')
    assert run("block", "export").split() == [
        *("deals@wave4.example", "link:a.example/x"),
        *("c.example", f"user={ANN}", "#", "Both", "lee=x@b.example", f"user={ANN}", "#", "Both"),
    ]
    run("block", "add", "<link:d.example/x,>")
    run("block", "remove", "link:d.example/x,", "Deals <deals@wave4.example>, https://a.example/x")
    assert not run("block", "list", "a.example/x, deals@wave4.example") and "d.example" not in run(
        "block", "list"
    )


@pytest.mark.both_engines
def test_adding_again_keeps_what_is_not_given_and_says_what_changed():
    run("allow", "add", "a.example", "--note", "Why", "--expires", "2090-01-31T00:00Z")
    listed = run("allow", "list")
    assert "Already allowed mail from a.example for site until 2090" in run("allow", "add", "a.example")
    assert "Already there: 1" in run("allow", "import", "-", stdin="a.example")
    assert run("allow", "list") == listed
    assert "Its note was 'Why'" in run("allow", "import", "-", stdin="a.example # Other")
    assert "It was listed until 2090" in run("allow", "add", "a.example", "--expires", "never")
    assert "no longer allowed" in run("block", "import", "-", stdin="a.example")
    assert run("block", "list").split() == ["a.example", "#", "Other"]
    assert "for good" in run("block", "add", "a.example", "--expires", "1w", "--note", "")
    assert "Nothing changed" in run("block", "add", "a.example", "--expires", "1w")


def test_a_users_allow_that_cannot_count_is_pointed_out(home):
    run("block", "add", "a.example")
    said = run("allow", "add", "--user", ANN, "pat@a.example", "b.example")
    assert said.count("stays blocked") == 1 and "pat@a.example stays blocked" in said
    assert "stays blocked" not in run("allow", "add", "--domain", "example.com", "pat@a.example")
    with home.settings.open("a") as settings:
        settings.write("\n[console]\nusers_overrule = true")
    assert "stays blocked" not in run("allow", "add", "--user", ANN, "kim@a.example")
