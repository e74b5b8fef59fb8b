"""Files and the messages that carry them. The programs are headers alone, and hold no code."""

import base64
import io
import random
import struct
import tomllib
import zipfile

import msgspec

from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.site import settings_type
from tests.support.message.samples import entity, multipart

PROGRAM = struct.pack("<2s22xH34xI4sH18xH", b"MZ", 64, 64, b"PE", 0x14C, 0x10B).ljust(512, b"\0")
PDF = b"%PDF-1.4\n1 0 obj\n<< >>\nendobj\n"
NOISE = random.Random(1).randbytes(5000)


def part(content, disposition="", content_type="application/octet-stream"):
    header = f"Content-Disposition: attachment; {disposition}\n".encode()
    return header + entity(base64.encodebytes(content), content_type, "base64")


def carrying(*parts, boundary="b"):
    return b"Subject: Files\n" + multipart(entity("See the file."), *parts, boundary=boundary)


def mail(name, content=b"Some text.\n"):
    return carrying(part(content, f'filename="{name}"'))


def zipped(*names, content=b"text", compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def verdicts(raw, settings="", *recipients):
    pipeline = Pipeline(msgspec.convert(tomllib.loads(settings), settings_type()), None)
    return pipeline.scan(Envelope(recipients=recipients), raw)


def policy_hit(raw, settings=""):
    """The name of the policy that decided, if any did."""
    (verdict,) = verdicts(raw, settings)
    assert verdict.unscanned != "scanning failed"
    hits = [finding for finding in verdict.findings if finding.name.startswith("ATTACHMENT_")]
    return hits[0].reason.split('"')[-2] if hits else None
