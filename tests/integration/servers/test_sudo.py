"""Commands that root runs in the daemon's state folder."""

import os
import pwd

import pytest

from spamguard.classifier import live_models as models
from spamguard.site import connect
from spamguard.spool.store import Spool, SpooledCopy
from tests.programs import LOOPBACK, free_port, spamguard

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="They need root")


def test_all_that_root_makes_belongs_to_the_folders_owner(home):
    owner, port = pwd.getpwnam("nobody"), free_port()
    os.chown(home.folder, owner.pw_uid, owner.pw_gid)
    spamguard.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM)
    Spool(home).add(SpooledCopy("ID", "<>", (), {}, 0.0, 0.0), b"")
    with spamguard.serve("--milter", f"{LOOPBACK}:{port}", port=port):
        spamguard.run("maintain")
        assert home.database.with_suffix(".db-wal").stat().st_uid == owner.pw_uid
    owners = {path.name: path.stat().st_uid for path in home.folder.rglob("*")}
    assert owners.keys() >= {"spamguard.db", "model", "training.lock", "held", "running"}
    assert owners == dict.fromkeys(owners, owner.pw_uid)


def test_a_link_in_place_of_the_lock_costs_root_no_file(home, tmp_path):
    os.chown(home.folder, pwd.getpwnam("nobody").pw_uid, -1)
    (precious := tmp_path / "precious").write_text("root's")
    (home.folder / "training.lock").symlink_to(precious)
    with connect(home) as connection, models.turn(home, connection):
        assert (precious.read_text(), precious.stat().st_uid) == ("root's", 0)
