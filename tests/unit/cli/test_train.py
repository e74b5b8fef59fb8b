"""`spamguard train`, from mailboxes to a model."""

import tempfile

import pytest

from spamguard.training.fitting import KINDS
from tests.programs import spamguard
from tests.support.cli.commands import about, labelled, query, run, verdicts
from tests.support.mailboxes.samples import mbox, write
from tests.support.training.samples import letter, letters

HAM, SPAM = letters(12, False), letters(10, True)
QUICK = ("train", "--model", "bernoulli")  # Where the kind of model is beside the point.
SAMPLE = ("--ham", spamguard.HAM, "--spam", spamguard.SPAM)


def counts(home):
    return about(home).ham, about(home).spam


@pytest.mark.parametrize(
    ("kind", "select"),
    [(kind, None) for kind in KINDS if kind != "auto"]
    + [
        ("bernoulli", "chi2"),
        ("multinomial", "ig"),
        ("svm", "ig"),
        ("rocchio", "chi2"),
        ("least-squares", "ig"),
    ],
)
def test_every_model_and_selection_trains_and_scores(home, tmp_path, kind, select):
    selection = ("--select", select, "--features", 2000) if select else ()
    run("train", "--model", kind, *selection, *labelled(tmp_path, letters(40, False), letters(40, True)))
    assert about(home).kind == kind
    _, good, _, bad = labelled(tmp_path, letters(20, False, 100), letters(20, True, 100))
    assert {verdict["action"] for verdict in verdicts(good)} == {"accept"}
    assert sum(verdict["action"] == "tag" for verdict in verdicts(bad)) >= 15


def test_the_same_input_gives_the_same_model_in_another_process(home, sample_home, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "12345")  # The sample's process chose its own.
    result = spamguard.run("train", *SAMPLE, home=home)
    assert about(home).version == about(sample_home).version
    assert query(home, "SELECT * FROM words") == query(sample_home, "SELECT * FROM words")
    for fact in ("50 good messages and 50 spam", "good mail flagged", "spam missed", "95%", "3,000"):
        assert fact in result.stdout
    assert len(result.stdout.splitlines()) < 25
    assert result.stderr  # Progress.


def test_training_again_drops_duplicates_and_changes_nothing(home, tmp_path):
    run(*QUICK, *labelled(tmp_path, HAM, SPAM))
    version, rows = about(home).version, query(home, "SELECT * FROM examples")
    copies = [(b"Delivered-To: bob@example.com\n" + raw).replace(b"\n", b"\r\n") for raw in HAM]
    summary = run(*QUICK, *labelled(tmp_path, HAM + copies, SPAM))
    assert "Learned 0 " in summary
    assert "34 duplicates" in summary
    assert (about(home).version, query(home, "SELECT * FROM examples")) == (version, rows)


def test_two_runs_give_the_model_that_one_would(home, tmp_path):
    run(*QUICK, *labelled(tmp_path, HAM[6:], SPAM[:5]))
    run(*QUICK, *labelled(tmp_path, HAM[:6], SPAM[5:]))
    in_two = about(home).version
    run(*QUICK, "--afresh", *labelled(tmp_path, HAM, SPAM))
    assert about(home).version == in_two


def test_moved_mail_is_relabelled(home, tmp_path):
    run(*QUICK, *labelled(tmp_path, [*HAM, *SPAM[:2]], [*SPAM[2:], HAM[0] + b"PS"]))
    assert counts(home) == (14, 9)
    assert "Learned 3 " in run(*QUICK, *labelled(tmp_path, [HAM[0] + b"PS"], SPAM[:2]))
    assert counts(home) == (13, 10)
    assert query(home, "SELECT count(*), sum(is_spam) FROM examples") == [(23, 10)]


def test_afresh_forgets_earlier_runs(trained_home, tmp_path):
    run(*QUICK, "--afresh", *labelled(tmp_path, HAM, SPAM))
    assert counts(trained_home) == (12, 10)
    assert query(trained_home, "SELECT count(*) FROM examples") == [(22,)]
    assert query(trained_home, "SELECT * FROM words WHERE word = '注册'") == []


def test_whole_accounts(home, tmp_path):
    folders = {"": HAM[:5], ".Work/": HAM[5:8], ".Junk/": SPAM[:6]}
    folders |= {f".{name}/": [letter(n, True)] for n, name in enumerate(["Trash", "Drafts", "Sent"], 50)}
    maildir = {f"{name}cur/{n}:2,S": raw for name, mail in folders.items() for n, raw in enumerate(mail)}
    maildir |= {f"{name}{part}": None for name in folders for part in ("new", "tmp")}
    maildir["cur/deleted:2,ST"] = letter(60, True)
    mboxes = {"Inbox": mbox(*HAM[8:]), "Junk": mbox(*SPAM[6:]), "Trash": mbox(letter(61, True))}
    run(*QUICK, write(tmp_path / "ann", maildir), write(tmp_path / "bob", mboxes))
    from_accounts = about(home).version
    run(*QUICK, "--afresh", *labelled(tmp_path, HAM, SPAM))
    assert about(home).version == from_accounts


def test_nothing_is_learned_from_earlier_filters_or_mailbox_marks(home, tmp_path):
    run("train", "--model", "svm", *labelled(tmp_path, HAM, SPAM))
    clean = about(home).version, query(home, "SELECT * FROM words")
    on_ham = b"X-Spam-Status: No, score=-2\nX-Bogosity: Ham\nStatus: RO\nX-Keywords: NonJunk\nX-UID: 7\n"
    on_spam = (
        b"X-Spam-Flag: YES\nX-Spam-Level: *****\nX-Spamd-Result: default: True\nX-Rspamd-Action: add header\n"
        b"X-Forefront-Antispam-Report: SCL:9\nX-Mozilla-Status: 0001\nX-Gmail-Labels: Spam\nX-Folder: Junk\n"
    )
    tags = [b"[SPAM] ", b"***SPAM*** ", b"{Spam?} ", b"SPAM: ", "[垃圾邮件] ".encode()] * 2
    spam = [
        on_spam + raw.replace(b"Subject: ", b"Subject: " + tag) for raw, tag in zip(SPAM, tags, strict=True)
    ]
    spam[0] = on_spam + (
        b"Subject: Report\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nThis is probably spam.\n--b\n"
        b"Content-Type: message/rfc822; x-spam-type=original\n\n" + SPAM[0] + b"\n--b--\n"
    )
    run("train", "--model", "svm", "--afresh", *labelled(tmp_path, [on_ham + raw for raw in HAM], spam))
    assert (about(home).version, query(home, "SELECT * FROM words")) == clean


def test_words_are_counted_once_for_each_example(home, tmp_path):
    ham = letters(4, False, footer="The zebra, the ZEBRA\n")
    spam = letters(3, True, footer="我们的发票\n") + letters(1, True, 3, footer="zebra\n")
    for _ in range(2):
        run(*QUICK, *labelled(tmp_path, ham, spam))
        rows = query(home, "SELECT * FROM words WHERE word IN ('zebra', '发票', 'the', '的') ORDER BY word")
        assert rows == [("zebra", 4, 1), ("发票", 0, 3)]


def test_a_wrong_label_is_named_without_terminal_escapes(tmp_path):
    ham = letters(60, False)
    ham[50] = letter(500, True, day=50).replace(b"Subject: ", b"Subject: \x1b]0;title\x07 ")
    summary = run(*QUICK, *labelled(tmp_path, ham, letters(60, True)))
    assert f"filed as good  {tmp_path}/good:51" in summary
    assert summary.replace("\n", "").isprintable()


@pytest.mark.parametrize("setting", ["ham_budget = 0.00001", "false_positive_cost = 1e9"])
def test_a_stricter_setting_raises_the_line(home, tmp_path, setting):
    run(*QUICK, *labelled(tmp_path, HAM, SPAM))
    usual = about(home).scale.line
    home.settings.write_text(f"[classifier]\n{setting}\n")
    run(*QUICK)
    assert about(home).scale.line > usual


@pytest.mark.parametrize(("footer", "name"), [("", "characters"), ("会议纪要\n", "rjieba")])
def test_only_a_site_with_chinese_good_mail_loads_a_dictionary(home, tmp_path, footer, name):
    ham, spam = letters(12, False, footer=footer), letters(10, True, footer="优惠\n")
    run("train", *labelled(tmp_path, ham, spam))
    assert about(home).segmenter.name == name
    assert len(about(home).segmenter.words("优惠")) == (1 if name == "rjieba" else 2)


def test_the_model_carries_jiebas_dictionary_and_no_cache_is_left(home, tmp_path, monkeypatch):
    temporary, dictionary = tmp_path / "temporary", tmp_path / "words.txt"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    dictionary.write_bytes("\ufeff鑫发票务 1000\r\n\r\n云盾优选\r\n".encode())
    home.settings.write_text(f'[classifier]\nsegmenter = "jieba"\ndictionary = "{dictionary}"\n')
    text = "我们的鑫发票务和云盾优选"
    run(*QUICK, *labelled(tmp_path, HAM, letters(10, True, footer=f"{text}\n")))
    dictionary.unlink()
    home.settings.unlink()
    assert about(home).segmenter.words(text) == {word.encode() for word in ("我们", "鑫发票务", "云盾优选")}
    assert "鑫发票务  (in 10 spam, 0 good)" in run("explain", "-", stdin=f"\n{text}".encode())
    assert list(temporary.iterdir()) == []
