"""What `spamguard train` says of each folder, and which it leaves out."""

import re

import pytest
from click.testing import CliRunner

from spamguard.cli import main
from tests.support.cli.commands import about, query
from tests.support.mailboxes.samples import mbox, write
from tests.support.training.samples import corpus, letter, letters

QUICK = ("train", "--model", "bernoulli")


@pytest.fixture
def account(tmp_path):
    ham, spam = corpus()
    folders = {"Inbox": ham[::2], "Junk": spam[::2], "Stuff": spam[1::2], "Spam": ham[1::2]}
    return write(tmp_path / "ann", {name: mbox(*mail) for name, mail in folders.items()})


def run(*arguments, status=0):
    """The output, with the warnings."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr + result.stdout


def rows(output):
    found = re.findall(r"(?m)^(good|spam|left out) +(\d+)  .*/(.*)$", output)
    return {name: (label, int(count)) for label, count, name in found}


def learned(home):
    return query(home, "SELECT count(*) - sum(is_spam), sum(is_spam) FROM examples")[0]


def test_a_folder_of_the_other_class_is_left_out_by_name(home, account):
    output = run(*QUICK, account)
    left_out = dict.fromkeys(["Stuff", "Spam"], ("left out", 25))
    assert rows(output) == {"Inbox": ("good", 25), "Junk": ("spam", 25), **left_out}
    assert f"{account}/Stuff is filed as good mail, but most of it looks like spam. It is left out" in output
    assert f"{account}/Spam is filed as spam, but most of it looks like good mail. It is left out" in output
    assert learned(home) == (25, 25)


def test_a_run_that_fails_for_it_names_the_folder(tmp_path):
    ham, _ = corpus()
    output = run(
        *QUICK, write(tmp_path / "ann", {"Inbox": mbox(*ham[::2]), "Junk": mbox(*ham[1::2])}), status=1
    )
    assert "Junk is filed as spam, but most of it looks like good mail. It is left out" in output


def test_the_postmaster_can_keep_a_label(home, account):
    output = run(*QUICK, account, "--ham", f"{account}/Stuff", "--spam", f"{account}/../ann/Spam")
    assert output.count("It is learned as you said") == 2
    assert "left out" not in output
    assert query(home, "SELECT DISTINCT is_spam FROM examples WHERE source LIKE '%/Stuff:%'") == [(0,)]
    assert learned(home) == (50, 50)


def test_the_postmaster_can_change_a_label(home, account):
    output = run(*QUICK, account, "--spam", f"{account}/Stuff", "--ham", f"{account}/Spam")
    assert (rows(output)["Stuff"], rows(output)["Spam"]) == (("spam", 25), ("good", 25))
    assert "filed as good mail" not in output
    assert "given both" not in output
    assert query(home, "SELECT DISTINCT is_spam FROM examples WHERE source LIKE '%/Stuff:%'") == [(1,)]


def test_a_copy_in_a_folder_that_is_left_out_does_not_dispute_a_label(home, tmp_path):
    ham, spam = corpus()
    run(*QUICK, write(tmp_path / "ann", {"Inbox": mbox(*ham), "Junk": mbox(*spam), "Copies": mbox(*spam)}))
    assert learned(home) == (50, 50)


def test_one_senders_newsletters_are_kept_however_they_look(home, tmp_path):
    ham, spam = corpus()
    offers = [re.sub(rb"(?m)^From:.*", b"From: offers@shop.example", raw) for raw in spam[25:]]
    folders = {"Inbox": mbox(*ham), "Junk": mbox(*spam[:25]), "Offers": mbox(*offers)}
    output = run(*QUICK, write(tmp_path / "ann", folders))
    assert rows(output)["Offers"] == ("good", 25)
    assert "looks like spam. It is kept, since it has few senders" in output


def test_without_the_starter_nothing_is_left_out(home, account):
    home.settings.write_text("[classifier]\nstarter = false\n")
    run(*QUICK, account)
    assert (about(home).ham, about(home).spam) == (50, 50)


def test_all_suspects_are_listed_on_request(tmp_path):
    wrong = [letter(500 + number, True, day=8 * number) for number in range(50)]
    folders = {"good": mbox(*letters(400, False), *wrong), "bad": mbox(*letters(400, True))}
    write(tmp_path, folders)
    short = run(*QUICK, "--ham", tmp_path / "good", "--spam", tmp_path / "bad")
    more = int(re.search(r"and (\d+) more: .*--suspects", short)[1])
    assert short.count("  filed as") == 10
    assert run(*QUICK, "--suspects").count("  filed as") == 10 + more
