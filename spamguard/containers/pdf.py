"""PDF files, read by PDFium, which is Chrome's viewer. Their scripts are not run."""

import contextlib
import ctypes
from collections.abc import Iterator

import pypdfium2
from pypdfium2 import raw

from spamguard.containers import MAX_FILES, MAX_LINKS, MAX_TEXT_CHARACTERS, enclosed, without_gaps
from spamguard.message.part import Contents
from spamguard.message.record import Unread

MAX_PAGES = 10
# Glyphs that stand for no character, and PDFium's marks in a word that was broken at the end of a line.
_NO_TEXT = dict.fromkeys({*range(0x20), 0xFFFE} - {0x09, 0x0A})


def contents(file: bytes, name: str) -> Contents:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            return Contents(unread=Unread.ENCRYPTED)
        raise
    with document:
        found = Contents()
        for number in range(min(len(document), MAX_PAGES)):
            try:
                page = document[number]
            except pypdfium2.PdfiumError:
                found.unread = Unread.DAMAGED
                continue
            found.links += _links_on(page, document)
            if len(found.text) <= MAX_TEXT_CHARACTERS:
                found.text += without_gaps(page.get_textpage().get_text_bounded().translate(_NO_TEXT)) + "\n"
            page.close()
        if len(document) > MAX_PAGES or len(found.text) > MAX_TEXT_CHARACTERS:
            found.unread = Unread.LONG_FILE
        found.text = found.text[:MAX_TEXT_CHARACTERS]
        found.links = list(dict.fromkeys(found.links))[:MAX_LINKS]
        for number in range(min(document.count_attachments(), MAX_FILES)):
            with contextlib.suppress(pypdfium2.PdfiumError):
                attached = document.get_attachment(number)
                found.parts.append(enclosed(bytes(attached.get_data()), name=attached.get_name()))
        return found


def _links_on(page: pypdfium2.PdfPage, document: pypdfium2.PdfDocument) -> Iterator[str]:
    position, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if (length := raw.FPDFAction_GetURIPath(document, action, None, 0)) > 1:
            address = ctypes.create_string_buffer(length)
            raw.FPDFAction_GetURIPath(document, action, address, length)
            yield address.value.decode(errors="replace").strip()
