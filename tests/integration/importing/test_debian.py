"""Debian's own files of both filters, read where its packages put them."""

from pathlib import Path

import pytest

from tests.programs import UNPACKED
from tests.support.importing import entries, hits, imported, left_out, mail, write


def packaged(path):
    found = [folder / path for folder in (UNPACKED, Path("/")) if (folder / path).is_dir()]
    return found[0] if found else pytest.skip(f"/{path} is not installed")


def test_spamassassins_site_files():
    report = imported("spamassassin", packaged("etc/spamassassin"))
    assert hits(mail(From="Cron Daemon <root@example.com>", X_Cron_Env="<HOME=/root>")) == {
        "D_SENT_BY_CRON": -5
    }
    assert hits(mail()) == {}
    assert "loadplugin" in report


def test_spamassassins_whole_rule_set(home):
    folders = packaged("usr/share/spamassassin"), packaged("etc/spamassassin")
    imported("spamassassin", *folders)
    text = home.settings.read_text()
    assert text.count("\npoints = ") > 100
    assert "0 new, 0 changed" in imported("spamassassin", *folders)
    assert home.settings.read_text() == text


def test_rspamds_files_are_all_understood_and_none_is_the_sites_own(home):
    folder = packaged("etc/rspamd")
    assert "0 new" in imported("rspamd", folder)
    report = imported("rspamd", *folder.glob("*.conf"), folder / "modules.d", folder / "scores.d")
    assert [place for place in left_out(report) if ":" not in place] == []
    assert "add_header" in report.partition("Thresholds")[2]
    assert entries("block") == set()


@pytest.mark.both_engines
def test_an_import_is_tried_made_and_repeated(tmp_path, home):
    write(tmp_path, {"local.cf": "blacklist_from a@spam.example\nbody R /Hello/"})
    assert "2 new" in imported("spamassassin", tmp_path, "--dry-run")
    assert "2 new" in imported("spamassassin", tmp_path)
    assert "2 unchanged" in imported("spamassassin", tmp_path)
    assert (entries("block"), hits(mail())) == ({"a@spam.example"}, {"R": 1})
