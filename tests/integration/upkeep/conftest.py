import math

import pytest

from spamguard.training import fairness
from tests.support.upkeep.site import Site


@pytest.fixture
def site(home, tmp_path):
    site = Site(home, tmp_path)
    site.train()
    return site


@pytest.fixture
def without_trials(monkeypatch):
    """On so small a site, a few reports of spam raise the line by more than one user may."""
    monkeypatch.setattr(fairness, "LEAST_PULL", math.inf)
