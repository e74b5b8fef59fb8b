"""Other people's verifiers: OpenDKIM for DKIM, and Perl's Mail::DKIM for ARC. Neither asks the real DNS."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.programs import LOOPBACK, PATIENCE, require

_SIGNATURE = re.compile(rb"(?m)^DKIM-Signature:.*\n(?:[ \t].*\n)*")
_ARC_VERIFIER = """
my ($host, $port) = splice @ARGV;
Mail::DKIM::DNS::resolver(Net::DNS::Resolver->new(nameservers => [$host], port => $port));
my $verifier = Mail::DKIM::ARC::Verifier->new;
$verifier->load(*STDIN);
print $verifier->result;
"""


def opendkim(raw, records):
    """For each signature, whether it holds. `records` has each key's text by its name."""
    unsigned = _SIGNATURE.sub(b"", raw)
    with tempfile.TemporaryDirectory() as name:
        keys, config, mail = (Path(name, file) for file in ("keys", "config", "mail"))
        keys.write_text("".join(f"{key} {text}\n" for key, text in records.items()))
        config.write_text(f"Mode v\nTestPublicKeys {keys}\n")
        results = []
        for signature in _SIGNATURE.findall(raw):  # It reports on only one.
            mail.write_bytes(_with_crlf(signature + unsigned))
            said = _output([require("opendkim"), "-x", config, "-t", mail])
            assert "verification" in said, said
            results.append("succeeded" in said)
    return results


def arc_chain(raw, dns):
    """The chain's state, with the keys that our unbound serves."""
    perl = [require("perl"), "-MMail::DKIM::ARC::Verifier", "-e"]
    if subprocess.run([*perl, "1"], capture_output=True).returncode:
        pytest.skip("Perl's Mail::DKIM is not installed")
    return _output([*perl, _ARC_VERIFIER, LOOPBACK, str(dns.port)], _with_crlf(raw))


def _with_crlf(raw):
    return re.sub(rb"\r?\n", b"\r\n", raw)


def _output(command, given=b""):
    result = subprocess.run(command, input=given, capture_output=True, timeout=PATIENCE)
    return (result.stdout + result.stderr).decode()
