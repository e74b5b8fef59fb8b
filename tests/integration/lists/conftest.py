"""A relay, and a site that has seen enough good mail to list hosts."""

import pytest

from spamguard.checks.reputation.learning import MIN_KNOWN_SITES
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.support.lists.traffic import good_mail


@pytest.fixture
def seasoned(home):
    good_mail(home, *(f"good{number}.example" for number in range(MIN_KNOWN_SITES)))
    return home
