"""Whose an address is, by the mail server's tables; and what happens when those are wrong or away."""

import json
import os
import pwd
import sys
import time

import pytest

from spamguard.aliases import sources
from spamguard.aliases.store import kept_tables
from spamguard.console.pages.login import account_named
from spamguard.daemon.aliases import AliasWatcher
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter, search
from spamguard.outcome import Outcome
from spamguard.quarantine import digest
from spamguard.quarantine.store import Addressee, Copy
from spamguard.site import connect, load_settings, with_fresh_alias_tables
from spamguard.verdict import Action, Verdict
from tests.programs import CHECKOUT, wait_until
from tests.support.aliases import users_of, write_tables
from tests.support.cli.commands import _invoke, refusal, run, verdicts, write_settings

ANN, BOB, SALES = "ann@example.com", "bob@example.com", "sales@example.com"
MAIL = CHECKOUT / "demo/mail/meeting.eml"


@pytest.fixture(autouse=True)
def _no_waiting(home, monkeypatch):
    home.create()
    monkeypatch.setattr(sources, "SETTLED_SECONDS", 0)


@pytest.fixture
def table(home, tmp_path):
    write_settings(home, f'[alias_tables]\nfiles = ["{tmp_path}/table"]\n')
    (tmp_path / "table").write_text(f"lee@example.com {ANN}\n{SALES} {ANN}, {BOB}\n")
    return tmp_path / "table"


def problem(home):
    return kept_tables(home, load_settings(home, None))[0].problem()


def use_program(home, code, more=""):
    write_settings(home, f"[alias_tables]\ncommand = {json.dumps([sys.executable, '-c', code])}\n{more}")


def test_an_address_is_the_last_user_whom_all_its_mail_reaches(home, tmp_path):
    write_settings(home, write_tables(tmp_path) + '[aliases]\ndana = "dana@example.com"\n')
    users = users_of(home)
    expected = {
        "A.Lee+news@OLD.example": ANN,
        "twice@example.com": ANN,
        "webmaster@localhost": ANN,
        "ann+shop@example.com": "eve@example.com",
        "sales@old.example": SALES,
        "copied@example.com": "copied@example.com",
        "anybody@shop.example": "anybody@shop.example",
        "webmaster@example.com": "webmaster@example.com",
        "odd:name@localhost": "dana@example.com",
        "archive@localhost": "archive@mx.example.com",
        "frank": "frank@mx.example.com",
    }
    assert {address: users.of(address) for address in expected} == expected
    assert all(users.of(user) == user for user in expected.values())
    assert users.members("tickets@localhost") == ["|", "dana@mx.example.com"]
    assert users.members("anybody@shop.example") == [BOB]
    assert "is good" in run("config", "check")


def test_a_user_who_forwards_to_the_outside_stays_ours(home, table):
    table.write_text(f"lee@example.com {ANN}\n{ANN} ann@elsewhere.example\n")
    settings = home.settings.read_text() + '[domain."example.com"]\ntag_at = 7\n'
    write_settings(home, settings)
    assert "tag_at = 7" in run("config", "show", "--user", "lee@example.com")
    write_settings(home, settings + '[outgoing]\ndomains = ["example.com"]\n')
    assert users_of(home).of("lee@example.com") == ANN


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"*@example.com {ANN}", "line 2: '*@example.com' never matches"),
        (f"/^info@/ {ANN}", "never matches"),
        (f"info@ {ANN}", "never matches"),
        (f"LEE@example.com {BOB}", "an earlier line has the same name"),
        ("info@example.com", "is not a name followed by its addresses"),
        ("a@example.com b@example.com\nb@example.com a@example.com, c@example.com", "into a loop"),
        ("@a.example @b.example\n@b.example @a.example", "into a loop"),
        ("root: ann", "until mydestination is set"),
        ("root ann", "until myorigin"),
        ("all: :include:/no/such/list", "cannot include /no/such/list"),
    ],
)
def test_an_entry_that_cannot_match_fails_the_check_and_spoils_no_other(home, table, line, complaint):
    table.write_text(f"lee@example.com {ANN}\n{line}\n")
    result = _invoke(["config", "check"])
    assert result.exit_code == 1
    assert complaint in result.stderr
    assert users_of(home).of("lee@example.com") == ANN
    assert users_of(home).of("a@example.com") == "a@example.com"


@pytest.mark.parametrize(
    "alias",
    [
        '"old.example" = "new.example"',
        '"alt.de" = "neu.de"',
        f'"example.com" = "{ANN}"',
        f'"info:" = "{ANN}"',
        f'"/^info/" = "{ANN}"',
        f'"info\\u200b@example.com" = "{ANN}"',
    ],
)
def test_nor_does_such_an_alias_in_the_settings_pass(home, alias):
    write_settings(home, f'[aliases]\n"ann.li" = "{ANN}"\n{alias}\n')
    assert "never matches" in refusal("config", "check")


@pytest.mark.parametrize("text", [None, "", "lee@example.com bob@exa", "x@a.example y\nlee@\n", "\0\0\n"])
def test_a_file_that_is_gone_or_half_written_leaves_the_last_good_table(home, table, text):
    write_settings(home, home.settings.read_text() + "authoritative = true\n")
    assert users_of(home).tables.can_be_sent_to(ANN)
    assert users_of(home).of("lee@example.com") == ANN
    table.unlink() if text is None else table.write_text(text)
    users = users_of(home)
    assert users.of("lee@example.com") == ANN
    assert not users.tables.can_be_sent_to(ANN)
    assert "the last good table is kept" in problem(home)
    table.write_text("# None.\n")
    assert users_of(home).of("lee@example.com") == "lee@example.com"
    assert not problem(home)


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("print('a@example.com b@example.com'); exit('no server')", "status 1: no server"),
        ("import time; time.sleep(600)", "longer than"),
        ("while True: print('a@example.com b@example.com')", "larger than"),
    ],
)
def test_a_command_has_limits(home, monkeypatch, code, complaint):
    monkeypatch.setattr(sources, "MAX_BYTES", 2**16)
    use_program(home, code, "command_timeout = 0.2" * ("sleep" in code))
    assert users_of(home).of("a@example.com") == "a@example.com"
    assert complaint in problem(home)


def test_a_command_runs_once_for_all_and_mail_does_not_wait_for_it_again(home, tmp_path):
    runs, gate = tmp_path / "runs", tmp_path / "gate"
    code = f"""import os, time
open({str(runs)!r}, "a").write("x")
while not os.path.exists({str(gate)!r}): time.sleep(0.02)
print("{SALES} {ANN}\\n{SALES}", open({str(gate)!r}).read())"""
    gate.write_text(BOB)
    use_program(home, code)
    assert [users_of(home, True).members(SALES) for _ in range(3)] == [[ANN, BOB]] * 3
    assert runs.read_text() == "x"
    gate.unlink()
    use_program(home, code, "command_every_seconds = 1")
    wait_until(lambda: users_of(home, True).members(SALES) == [ANN, BOB] and runs.read_text() == "xx")
    (tmp_path / "next").write_text("eve@example.com")
    (tmp_path / "next").rename(gate)
    use_program(home, code)
    wait_until(lambda: users_of(home, True).members(SALES) == [ANN, "eve@example.com"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another account")
def test_root_runs_the_command_as_the_state_folders_owner(home):
    nobody = pwd.getpwnam("nobody")
    write_settings(home, """[alias_tables]\ncommand = ["sh", "-c", "echo a@b $(id -ru).$(id -G)@b"]""")
    os.chown(home.folder, nobody.pw_uid, -1)
    assert users_of(home).of("a@b") == f"{nobody.pw_uid}.{nobody.pw_gid}@b"
    assert os.geteuid() == 0


@pytest.mark.usefixtures("trained_home", "table")
def test_a_report_applies_to_mail_for_an_alias():
    def actions():
        return [verdicts("--user", user, MAIL)[0]["action"] for user in ("lee@example.com", SALES)]

    run("learn", "--spam", "--user", ANN, MAIL)
    assert actions() == ["tag", "accept"]
    run("learn", "--spam", "--user", BOB, MAIL)
    assert actions() == ["tag", "tag"]


@pytest.mark.usefixtures("trained_home", "table")
def test_a_shared_copy_is_flagged_only_if_all_members_flag_it_and_names_none():
    def verdict(user):
        return verdicts("--user", user, "-", stdin=b"From: x@spam.example\n" + MAIL.read_bytes())[0]

    run("block", "add", "spam.example", "--user", ANN)
    assert verdict("lee@example.com")["action"] == "tag"
    assert (verdict(SALES)["action"], verdict(SALES)["spam_for"]) == ("accept", [ANN])
    run("block", "add", "x@spam.example", "--user", BOB)
    assert verdict(SALES)["action"] == "tag"
    assert "user:" not in str(verdict(SALES))
    run("block", "remove", "x@spam.example", "--user", BOB)
    run("block", "add", "x@spam.example", "--user", SALES)
    assert verdict(SALES)["action"] == "tag"


def test_forwarding_does_not_make_two_people_one(home, table):
    for user in (ANN, BOB):
        run("block", "add", "spam.example", "--user", user)
    table.write_text(f"{BOB} {ANN}\n{SALES} {ANN}, eve@example.com\n")
    settings = with_fresh_alias_tables(home, load_settings(home, None))
    assert account_named(BOB, settings).user == BOB
    assert users_of(home).names(ANN) == [ANN]
    assert [users_of(home).reads_alone(one) for one in (ANN, BOB, SALES)] == [True, False, False]
    assert f"Erased {BOB}" in run("user", "erase", BOB)
    assert ANN in (listed := run("block", "list"))
    assert BOB not in listed


def test_history_stays_whose_it_was_when_an_alias_changes_hands(home, table):
    def recipients(user):
        with connect(home) as connection:
            entry = search.by_id(connection, users_of(home), 1, user)
        return [to.address for to in entry.recipients] if entry else []

    envelope = Envelope(recipients=("lee@example.com", SALES))
    outcome = Outcome("milter", envelope, 1, [Verdict(Action.ACCEPT, 0, 5)] * 2, "accepted", time.time())
    with connect(home) as connection:
        HistoryWriter()(connection, with_fresh_alias_tables(home, load_settings(home, None)), [outcome])
    table.write_text(f"lee@example.com {BOB}\n")
    assert (recipients(ANN), recipients(BOB)) == (["lee@example.com"], [])
    run("user", "erase", ANN)
    assert recipients("") == [SALES]


@pytest.mark.usefixtures("trained_home")
@pytest.mark.parametrize(("authoritative", "most"), [("false", "tag"), ("true", "reject")])
def test_only_authoritative_tables_withhold_mail(home, table, authoritative, most):
    def actions(*users):
        text = b"From: x@spam.example\n" + MAIL.read_bytes()
        return [verdicts("--user", user, "-", stdin=text)[0]["action"] for user in users]

    table.write_text(table.read_text() + f"@shop.example {ANN}\n")
    settings = home.settings.read_text() + f"authoritative = {authoritative}\n[policy]\nreject_at = 15\n"
    write_settings(home, settings)
    for user in (ANN, BOB):
        run("block", "add", "spam.example", "--user", user)
    aliases = ("lee@example.com", SALES, "any@shop.example")
    assert actions(ANN, *aliases) == ["reject", most, most, most]
    write_settings(
        home, settings + '[rule.r]\nany.from = ["spam"]\naction = "reject"\nuser = "lee@example.com"\n'
    )
    assert actions("lee@example.com") == ["reject"]
    run("block", "add", "spam.example")
    assert actions(*aliases) == ["reject"] * 3


def test_a_digest_goes_where_the_mail_would_have_gone(home, table):
    write_settings(home, home.settings.read_text() + '[quarantine]\ndomains = ["example.com"]\n')
    settings = with_fresh_alias_tables(home, load_settings(home, None))
    held = [("lee@example.com", ANN), (ANN, ANN), (SALES, "postmaster@example.com")]
    copies = [Copy("", 0, 0, None, Addressee(to, user, "", None), None) for to, user in held]
    own, _ = digest._by_address(settings, copies, "postmaster@example.com")
    assert [*own] == ["lee@example.com", ANN, "postmaster@example.com"]


@pytest.mark.usefixtures("trained_home")
@pytest.mark.parametrize("command", [("learn", "--spam", MAIL), ("block", "add", "spam.example")])
def test_what_is_stored_under_a_name_follows_it_to_its_user(home, table, command):
    def actions():
        text = MAIL.read_bytes() if "learn" in command else b"From: x@spam.example\n" + MAIL.read_bytes()
        return [
            verdicts("--user", user, "-", stdin=text)[0]["action"] for user in ("old@example.com", ANN, BOB)
        ]

    run(*command, "--user", "old@example.com")
    table.write_text(f"old@example.com {ANN}\n")
    assert actions() == ["tag", "tag", "accept"]
    table.write_text(f"old@example.com {BOB}\n")
    assert actions() == ["tag", "accept", "tag"]
    if "block" in command:
        assert "spam.example" in run("block", "list", "--user", BOB)
        run("block", "remove", "spam.example", "--user", BOB)
        assert actions() == ["accept"] * 3


def test_the_copy_of_a_source_that_has_left_the_settings_is_deleted(home, table):
    users_of(home)
    assert "Aliases" not in run("maintain")
    assert len([*home.alias_tables.iterdir()]) == 3
    write_settings(home, "")
    AliasWatcher(home, load_settings(home, None)).look(load_settings(home, None))
    assert not [*home.alias_tables.iterdir()]


def test_keywords_under_a_former_name_can_be_seen_and_removed(home, table):
    run("keywords", "add", "pills", "--user", "old@example.com")
    table.write_text(f"old@example.com {ANN}\n")
    assert "user:old@example.com" in run("keywords", "list", "--user", ANN)
    run("keywords", "remove", "pills", "--user", "old@example.com")
    assert "pills" not in run("keywords", "list")
