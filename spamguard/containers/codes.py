"""What the QR codes say in a picture, on the first pages of a PDF file, or in an Office file's pictures."""

import contextlib
import io
import zipfile
from collections.abc import Iterable, Iterator

import zxingcpp
from PIL import Image

from spamguard.containers import MIN_CODE_SIDE
from spamguard.images import MAX_IMAGE_BYTES, is_image
from spamguard.images.decoding import FORMATS, shown
from spamguard.message.part import Contents

MAX_PAGES, MAX_PICTURES = 3, 8  # Of one document.
MAX_CHARACTERS = 3000  # Of one file's codes.
PAGE_SIDE = 1600  # Pixels. On A4, a code of two centimetres then has three for each of its squares.
ENOUGH = (1000, 1000)
SMALL_SIDE = 150  # A smaller picture is enlarged first.


def in_image(file: bytes, name: str) -> Contents | None:
    return _said_by(_picture(file))


def in_pdf(file: bytes, name: str) -> Contents | None:
    """Pages are drawn, since a code may be made of shapes, or of several pictures."""
    import pypdfium2

    with pypdfium2.PdfDocument(file) as document:
        pages = (document[number] for number in range(min(len(document), MAX_PAGES)))
        drawn = (page.render(scale=PAGE_SIDE / max(page.get_size()), grayscale=True) for page in pages)
        return _said_by(bitmap.to_pil() for bitmap in drawn)


def in_office(file: bytes, name: str) -> Contents | None:
    return _said_by(_pictures_in(zipfile.ZipFile(io.BytesIO(file))))


def _pictures_in(package: zipfile.ZipFile) -> Iterator[Image.Image]:
    members = [one for one in package.infolist() if "media/" in one.filename or "Pictures/" in one.filename]
    for member in sorted(members, key=lambda one: one.file_size)[:MAX_PICTURES]:
        with contextlib.suppress(OSError), package.open(member) as picture:
            if is_image(file := picture.read(MAX_IMAGE_BYTES)):
                yield from _picture(file)


def _picture(file: bytes) -> Iterator[Image.Image]:
    image = Image.open(io.BytesIO(file), formats=FORMATS)
    if min(image.size) >= MIN_CODE_SIDE:
        grey = shown(image, ENOUGH)
        is_small = max(grey.size) < SMALL_SIDE
        yield grey.resize((grey.width * 4, grey.height * 4), Image.Resampling.NEAREST) if is_small else grey


def _said_by(pictures: Iterable[Image.Image]) -> Contents | None:
    qr_code = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
    codes = (code.text for picture in pictures for code in zxingcpp.read_barcodes(picture, qr_code))
    text = "\n".join(dict.fromkeys(codes))
    return Contents(text[:MAX_CHARACTERS]) if text else None
