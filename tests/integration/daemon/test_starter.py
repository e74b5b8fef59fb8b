"""A new site filters with the starter model, and an upgraded one has its model rebuilt."""

import json
import struct
import time
from zlib import crc32

import msgspec
import numpy as np
import pytest

from spamguard.classifier.model import Model, in_service, starter_of
from spamguard.message.parse import parse
from spamguard.settings.classifier import ClassifierSettings
from tests.programs import spamguard
from tests.support.cli.commands import run

SETTINGS = ClassifierSettings()
HAM = sorted(spamguard.HAM.iterdir())


def tagged(path):
    lines = spamguard.run("score", "--json", path).stdout.splitlines()
    return np.mean([json.loads(line)["action"] == "tag" for line in lines])


def as_format_1(path):
    """As 0.2.0 wrote it: calibrated alone, and with its addressees."""
    model = Model.load(path)
    about = msgspec.to_builtins(model.about) | {"addressees": [1, 2], "version": "old"}
    about["views"] = [{"name": view.name, "base_mass": view.base_mass} for view in model.about.views]
    for new in ("starter", "starter_share", "facts", "precision"):
        del about[new]
    described = json.dumps(about).encode()
    content = described + b" " * (-len(described) % 16)
    whole = content + model.table.tobytes()
    path.write_bytes(struct.pack("<16sIIII", b"spamguard model\n", 1, 1, len(content), crc32(whole)) + whole)


def test_a_new_site_filters_and_says_that_training_will_help(home):
    assert tagged(spamguard.SPAM) > 0.4
    assert tagged(spamguard.HAM) < 0.03
    assert "will improve it" in spamguard.run("status", check=False).stdout
    assert not home.model.exists()


def test_the_sample_does_no_worse_after_training(trained_home):
    site, starter = in_service(Model.load(trained_home.model), SETTINGS), starter_of(SETTINGS)
    assert site.starter is starter
    assert not site.is_outdated
    for path in HAM:
        assert site.points(parse(path.read_bytes())) < 5


def test_a_sites_own_mail_overrules_the_starter(home, tmp_path):
    """Here the site wants the very mail that the starter is surest of, and does not want the rest."""
    run("train", "--ham", spamguard.SPAM, "--spam", spamguard.HAM)
    assert tagged(spamguard.SPAM) < 0.05
    assert tagged(spamguard.HAM) > 0.8


def test_a_plain_header_earns_nothing_from_the_starter():
    starter = starter_of(SETTINGS)
    header = [view.name for view in starter.about.views].index("header")
    messages = [parse(path.read_bytes()) for path in HAM[:8]]
    assert starter.by_view(starter.features.of(messages))[:, header].min() == 0


@pytest.mark.parametrize("named", ["missing", "model"])
def test_a_file_that_is_no_starter_is_refused_by_name(trained_home, named):
    trained_home.settings.write_text(f'[classifier]\nstarter = "{trained_home.folder / named}"\n')
    done = spamguard.run("score", HAM[0], check=False)
    assert done.returncode
    assert "check classifier.starter" in done.stderr


def test_a_released_model_goes_on_filtering_and_the_daemon_rebuilds_it(trained_home, site):
    as_format_1(trained_home.model)
    assert tagged(spamguard.SPAM) > 0.8
    assert tagged(spamguard.HAM) == 0
    site.start()
    deadline = time.monotonic() + 120
    while in_service(Model.load(trained_home.model), SETTINGS).is_outdated:
        assert time.monotonic() < deadline
        time.sleep(0.3)
    assert Model.load(trained_home.model.with_suffix(".previous")).about.version == "old"
    assert "nothing new" in spamguard.run("maintain", "--model").stdout
