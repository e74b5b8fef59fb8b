"""The benchmarks still run, on the sample mail and without the other filters. No figure is judged."""

import subprocess
import sys

import pytest

from tests.programs import CHECKOUT, PATIENCE, require
from tests.programs.spamguard import HAM, SPAM

BENCHMARKS = CHECKOUT / "benchmarks"


@pytest.fixture
def index(tmp_path):
    """Ten messages of each class, in turn."""
    pairs = zip(sorted(HAM.iterdir())[:10], sorted(SPAM.iterdir())[:10], strict=True)
    (tmp_path / "index").write_text("".join(f"ham {ham}\nspam {spam}\n" for ham, spam in pairs))
    return tmp_path / "index"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    return result.stdout


def table(*arguments):
    head, *rows = (line.split("\t") for line in python(*arguments).splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_those_that_measure_a_daemon_load_no_numpy_to_share_with_it():
    assert python("-c", "import sys, throughput, relay_speed; print('numpy' in sys.modules)") == "False\n"


def test_accuracy_judges_the_later_mail(index):
    [row] = table("accuracy.py", index, "--train", 7, "--filters", "spamguard")
    assert (row["learned"], row["judged"]) == ("14", "6")


def test_each_client_is_answered_by_its_server(trained_home):
    script = """
from pathlib import Path
import sys
from clients import CLIENTS, Mail
from filters import Spamguard
for protocol in CLIENTS:
    with Spamguard(Path(sys.argv[1])).serve(protocol) as server:
        answers = server.deliver([Mail.of(Path(sys.argv[2]).read_bytes())] * 3, connections=2, rate=1000)
    print(protocol, sum(b"Spam" in one.reply.text + b"".join(one.copies) for one in answers) > 0)
"""
    said = python("-c", script, trained_home.folder, min(SPAM.iterdir()))
    assert said.splitlines() == ["smtp True", "milter True", "spamd True"]


def test_a_corpus_passes_the_relay_whole(index, trained_home):
    total = table("relay_corpus.py", index)[-1]
    assert total["sent"] == total["whole"] == "20"


def test_options_and_attachments_each_get_their_rows(index):
    [row] = table("options.py", index, "--options", "signing", "--databases", "sqlite")
    assert row["option"] == "signing"
    rows = table("attachments.py", index, "--sizes", 2000, "--kinds", "Word", "PNG")
    assert [row["attachment"] for row in rows] == ["Word", "PNG"]


def test_signed_mail_passes_dmarc_with_slow_dns_and_is_relayed_with_none(trained_home):
    require("unbound")
    script = "import sys, authentication as it; it.MESSAGES = 5; it.main(it.Path(sys.argv[1]))"
    rows = table("-c", script, trained_home.folder)
    assert {row["DNS"]: row["DMARC"] for row in rows} == {"slow": "{'pass': 5}", "dead": "{'temperror': 5}"}


def test_copies_for_training_count_as_other_messages(index):
    script = """
from pathlib import Path
import sys
from spamguard.message.parse import parse
from spamguard.message.record import digest
from train_cost import messages, read_index
print(len({digest(parse(raw)) for raw, _ in messages(read_index(Path(sys.argv[1])), 50)}))
"""
    assert python("-c", script, index) == "50\n"
