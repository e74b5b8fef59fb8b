import tempfile
from pathlib import Path

import pytest

from tests.integration.daemon.conftest import site  # noqa: F401


@pytest.fixture
def public():
    """A folder that other accounts can enter, with a name short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="reports-") as name:
        Path(name).chmod(0o755)
        yield Path(name)
