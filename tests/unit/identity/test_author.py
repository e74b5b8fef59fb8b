"""A pass proves the address that wrote, and not another at the same domain."""

import pytest

from spamguard.envelope import Envelope
from spamguard.message.headers import MAX_FIELD_BYTES
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from tests.support.cli.commands import run
from tests.support.identity.site import ANN

PASS = "Authentication-Results: front.example; dmarc=pass header.from=shop.example"


@pytest.mark.parametrize(
    ("author", "is_proven"),
    [
        ("The Boss <Boss@shop.example>", True),
        ('"boss@shop.example" <boss@shop.example> (at work)', True),
        ("eve@shop.example (<boss@shop.example> (()))", False),
        pytest.param(f'"<boss@shop.example>{" " * MAX_FIELD_BYTES}" <eve@shop.example>', False, id="cut"),
    ],
)
def test_only_the_writer_is_allowed_outright(home, author, is_proven):
    home.settings.write_text('[authentication]\ntrusted_authserv_ids = ["front.example"]\n')
    run("allow", "add", "--user", ANN, "boss@shop.example")
    pipeline = Pipeline.open(home, load_settings(home, None))
    (verdict,) = pipeline.scan(Envelope("", (ANN,)), f"{PASS}\nFrom: {author}\n\nHello\n".encode())
    assert (verdict.score <= -100) == is_proven
