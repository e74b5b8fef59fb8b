"""Running out of memory is one line, and no traceback."""

import pytest

from spamguard.home import Home
from tests.support.cli.commands import refusal, run

UNMAPPED = ImportError("libopenblas.so: failed to map segment from shared object")
WRAPPED = ImportError("The package could not be loaded")
WRAPPED.__cause__ = UNMAPPED


def fail_with(monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr(Home, "find", fail)


@pytest.mark.parametrize("error", [MemoryError(), UNMAPPED, WRAPPED])
def test_a_command_that_runs_out(monkeypatch, error):
    fail_with(monkeypatch, error)
    assert refusal("maintain").startswith("Out of memory")


def test_another_failure_is_not_blamed_on_memory(monkeypatch):
    fail_with(monkeypatch, ImportError("No module named 'numpy'"))
    with pytest.raises(ImportError):
        run("maintain")
