import os

import pytest

from tests.integration.daemon.conftest import site
from tests.programs import require

__all__ = ["site"]


class Gate:
    """Stands before the real Tesseract, and holds each reading until it is opened."""

    def __init__(self, folder):
        self._reached, self._opened = folder / "reached", folder / "opened"
        script = folder / "tesseract"
        script.write_text(
            f"""#!/bin/sh
            if [ "$1" = stdin ]; then
                touch {self._reached}
                until [ -e {self._opened} ]; do sleep 0.02; done
            fi
            exec {require("tesseract")} "$@"
            """
        )
        script.chmod(0o755)

    def was_reached(self):
        return self._reached.exists()

    def open(self):
        self._opened.touch()


@pytest.fixture
def gate(tmp_path, monkeypatch):
    gate = Gate(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return gate
