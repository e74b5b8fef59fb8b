"""An import can be tried, and repeated, and leaves the postmaster's own work alone."""

import pytest

from spamguard.site import load_settings
from tests.support.cli.commands import refusal, run, write_settings
from tests.support.importing import entries, hits, imported, left_out, mail, write

FIRST = """\
blacklist_from old@spam.example turned@spam.example
trusted_networks 192.0.2.1 192.0.2.2
rewrite_header Subject [OLD]
body OLD /Hello/
header __PART Subject =~ /note/
meta KEPT __PART
"""
SECOND = """\
whitelist_from turned@spam.example
trusted_networks 192.0.2.2 192.0.2.3
rewrite_header Subject [NEW]
body KEPT /Hello/
score KEPT 2
"""


@pytest.fixture
def take(tmp_path):
    return lambda text, *options: imported("spamassassin", write(tmp_path, {"local.cf": text}), *options)


def test_a_dry_run_says_the_same_and_makes_nothing(take, home):
    tried = take(FIRST, "--dry-run")
    assert list(home.folder.iterdir()) == []
    assert tried.splitlines()[1:-1] == take(FIRST).splitlines()[1:-1]
    before = home.settings.read_text()
    assert "2 changed" not in take(FIRST, "-n")
    assert "1 new, 3 changed, 1 unchanged, 4 removed" in take(SECOND, "-n")
    assert home.settings.read_text() == before
    assert entries("allow") == set()


def test_nothing_doubles_and_a_changed_source_updates(take, home):
    take(FIRST)
    before = home.settings.read_text()
    assert "0 new, 0 changed, 8 unchanged, 0 removed" in take(FIRST)
    assert home.settings.read_text() == before
    take(SECOND)
    settings = load_settings(home, None)
    assert (entries("allow"), entries("block")) == ({"turned@spam.example"}, set())
    assert settings.relay.trusted_networks[2:] == ("192.0.2.2/32", "192.0.2.3/32")
    assert (settings.marks.subject_tag, list(settings.rule)) == ("[NEW]", ["KEPT"])
    assert hits(mail()) == {"KEPT": 2}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "own",
    [
        '# One\n[relay] # Two\ntrusted_networks = ["10.0.0.1"] # Three\n\n# Four\n[marks]\n# Five\n',
        '[relay]\ntrusted_networks = [ # One\n  "10.0.0.1" # Two\n  # Three\n] # Four\n# Five',
        "# One\nrelay.trusted_networks = ['10.0.0.1',] # Two\nmarks.shadow = true # Three\n# Four\n# Five\n",
        '# One\n[rule.a] # Two\nany = ["a"]\npoints = 1\n# Three\n[relay]\n# Four\ntrusted_networks = '
        '["10.0.0.1"]\n[rule.b]\nany = ["b"] # Five\npoints = 1\n',
    ],
)
def test_comments_stay(take, home, own, line_end):
    home.settings.write_bytes(own.replace("\n", line_end).encode())
    take(FIRST)
    home.settings.write_bytes(
        home.settings.read_bytes().replace(b"[rule.KEPT]", b"# Six\n[rule.KEPT]") + b"# Seven\n[log]\n"
    )
    for source in (SECOND, ""):
        take(source)
        text = home.settings.read_text()
        assert [word for word in "One Two Three Four Five Six Seven".split() if f"# {word}" not in text] == []
    assert "Imported" not in text
    assert load_settings(home, None).relay.trusted_networks == ("10.0.0.1",)


def test_the_postmasters_own_work_wins(take, home):
    write_settings(home, '[marks]\nsubject_tag = "[MINE]"\n[rule.__PART]\nany = ["x"]\npoints = 1\n')
    run("allow", "add", "turned@spam.example")
    run("block", "add", "old@spam.example", "--note", "Mine")
    assert list(left_out(take(FIRST))) == [f"local.cf:{number}" for number in (1, 3, 5, 6)]
    take("")
    assert (entries("allow"), entries("block")) == ({"turned@spam.example"}, {"old@spam.example"})
    settings = load_settings(home, None)
    assert (settings.marks.subject_tag, list(settings.rule)) == ("[MINE]", ["__PART"])


def test_a_rule_that_the_postmasters_rule_names_stays_without_its_points(take, home):
    take(FIRST)
    write_settings(home, home.settings.read_text() + '[rule.mine]\nall.rules = ["KEPT"]\npoints = 4\n')
    take("")
    assert hits(mail()) == {"mine": 4}


def test_only_what_was_read_in_full_is_removed(tmp_path):
    files = {
        "a.cf": "include list",
        "list": "blacklist_from a@a.example",
        "b.cf": "blacklist_from b@a.example",
    }
    imported("spamassassin", write(tmp_path, files))
    (tmp_path / "list").unlink()
    imported("spamassassin", tmp_path / "a.cf")
    assert entries("block") == {"a@a.example", "b@a.example"}
    (tmp_path / "b.cf").unlink()
    imported("spamassassin", tmp_path)
    assert entries("block") == {"a@a.example"}


def test_the_file_keeps_its_mode_and_its_link(take, home, tmp_path):
    (real := tmp_path / "real.toml").touch()
    real.chmod(0o640)
    home.settings.symlink_to(real)
    take(FIRST)
    assert "KEPT" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640


def test_nothing_changes_if_the_settings_would_be_bad(home, tmp_path):
    write_settings(home, own := 'rule = { a = { any = ["a"], points = 1 } }\n')
    assert "Nothing was imported" in refusal("import", "spamassassin", write(tmp_path, {"local.cf": FIRST}))
    assert (home.settings.read_text(), entries("block")) == (own, set())
