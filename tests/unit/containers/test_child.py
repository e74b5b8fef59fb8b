"""A child that crashes or hangs costs one job, and the next gets a new one."""

import sys
import time

import pytest

from spamguard.child import ChildError, CostlyFileError, DamagedFileError, process
from tests.programs import PATIENCE


@pytest.fixture
def child():
    yield (own := process.Child())
    own.stop()


def run(child, job, file, seconds=PATIENCE, wait=PATIENCE):
    return child.run(job, file, gives=object, seconds=seconds, deadline=time.monotonic() + wait)[0]


@pytest.mark.parametrize(
    ("code", "seconds", "error"),
    [
        (b"while True: pass", 0.05, CostlyFileError),
        (b"bytearray(2**30)", PATIENCE, CostlyFileError),
        (b"import os; os.abort()", PATIENCE, CostlyFileError),
        (b"raise ValueError", PATIENCE, DamagedFileError),
    ],
)
def test_a_failed_job_leaves_the_next_alone(child, code, seconds, error):
    with pytest.raises(error):
        run(child, "builtins:exec", code, seconds)
    assert run(child, "builtins:len", b"abc") == 3


@pytest.mark.parametrize(
    ("code", "wait", "reason"),
    [
        ("raise ImportError", PATIENCE, "the reader failed"),
        ("import signal; signal.pause()", 0.1, "too long"),
    ],
)
def test_a_child_that_does_not_work_is_no_fault_of_the_file(child, monkeypatch, code, wait, reason):
    with monkeypatch.context() as patch, pytest.raises(ChildError, match=reason) as failure:
        patch.setattr(process, "COMMAND", (sys.executable, "-c", code))
        run(child, "builtins:len", b"abc", wait=wait)
    assert failure.type is ChildError and run(child, "builtins:len", b"abc") == 3


def test_a_frozen_child_is_given_up_though_it_takes_no_file(child, monkeypatch):
    monkeypatch.setattr(process, "COMMAND", (sys.executable, "-c", "import signal; signal.pause()"))
    monkeypatch.setattr(process, "MAX_SEND_SECONDS", 1)
    with pytest.raises(ChildError) as failure:
        run(child, "builtins:len", bytes(2**23), wait=0.1)
    assert failure.type is ChildError


def test_too_long_an_answer_is_the_fault_of_the_file(child, monkeypatch):
    monkeypatch.setattr(process, "MAX_ANSWER_BYTES", 100)
    with pytest.raises(CostlyFileError):
        run(child, "builtins:bytes", bytes(200))
