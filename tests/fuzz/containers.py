"""The readers of containers."""

import contextlib
import lzma
import signal
import struct
from pkgutil import resolve_name

import msgspec

from benchmarks.documents import CONTAINERS, qr_code, winmail
from spamguard.containers import MAX_TEXT_CHARACTERS, archives, disks, enclosed
from spamguard.containers.kinds import Kind, kind_of
from spamguard.containers.opening import MAX_FILE_SECONDS
from spamguard.message.files import SNIFFED_BYTES
from spamguard.message.part import Contents
from spamguard.message.record import Unread, packed, unpacked
from tests.fuzz import target
from tests.support.containers import files
from tests.support.containers.files import LINK, TEXT, opened

_NAMES = b"\1\5\1\x11\x0d\0" + "a.exe\0".encode("utf-16-le") + b"\0\0"
FILES = [
    files.rar("a.exe"),
    files.tar("a.exe", compression="gz"),
    b"7z\xbc\xaf\x27\x1c" + struct.pack("<6xQQ4x", 0, len(_NAMES)) + _NAMES,
    bytes(510) + b"\x55\xaaINVOICE EXE\x20\0".ljust(514, b"\0") + b"FILE0\0".ljust(1024, b"\0"),
    qr_code(LINK),
    winmail({0x10090102: bytes(8) + b"MELA\0\0\0\0{\\rtf1 a}"}, {"a.exe": b"MZ"}),
    *(
        build(TEXT, LINK)
        for build in (files.old_word, files.old_excel, files.old_powerpoint, files.outlook_message)
    ),
    *(container.around(TEXT, LINK) for container in CONTAINERS.values()),
]
WORDS = (
    b"\xff\xff\xff\xff|\0\0\0\0|\x80|\\u-10240?|\\bin9|{|}|<svg>|<![CDATA[|&#xd800;|"
    b"\nATTACH;ENCODING=BASE64:|\n |"
    b'\nX-ALT-DESC:|;a="|/Kids[2 0 R]|0 obj|PK\3\4|\nContent-Type: message/rfc822\n\n|\xed\xa0\x80'
)


@contextlib.contextmanager
def _as_long_as_the_child_would():
    """olefile follows a circle of sectors for as long as a stream claims to be."""

    def give_up(*_):
        raise RuntimeError("out of time")

    before = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, MAX_FILE_SECONDS, MAX_FILE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


@target(FILES, WORDS)
def container_reader(data):
    """In this process, where coverage shows. A reader may refuse a file, but not crash or swell."""
    kind = kind_of(enclosed(data), data[:SNIFFED_BYTES], []) or Kind.DISK
    contents = None
    with contextlib.suppress(Exception), _as_long_as_the_child_would():
        contents = resolve_name(f"spamguard.containers.{kind.value}")(data, "")
    if contents:
        assert len(contents.text) <= max(MAX_TEXT_CHARACTERS, len(data))
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(contents), type=Contents) == contents


@target(FILES, WORDS)
def attached_container(data):
    """Nothing fails, the child's answer is understood, and the record can be stored."""
    message = opened("file", data)
    assert Unread.BUSY not in message.unread
    assert unpacked(packed(message)).text == message.text


_ISO_RECORD = b"\x28\0\1\0\0\0\0\0\0\1".ljust(32, b"\0") + b"\7A.EXE;1"
_UDF_RECORD = b"\1\1\2\0\0\0" + bytes(10) + b"\1\0\0\6".ljust(22, b"\0") + b"\x08a.exe"
_NTFS_RECORD = b"FILE0\0" + b"\x30\0\0\0".ljust(20, b"\0") + b"\x18\0" + bytes(66) + b"\3\0a\0.\0b\0"


@target(
    [_ISO_RECORD, _UDF_RECORD, _NTFS_RECORD, b"INVOICE EXE\x20".ljust(32, b"\0")], b"\0\0\0\0|\xff|\x10|MZ"
)
def disk_directory(data):
    """Sectors of each kind of disk, whose signature lies beyond any input. Our own reader never raises."""
    for start in (bytes(0x8001) + b"CD001".ljust(0x7FF, b"\0"), bytes(510) + b"\x55\xaa"):
        members = disks.contents(start + data, "").members
        assert len(set(members)) == len(members)
        msgspec.msgpack.encode(members)


@target([_NAMES], b"\x11|\0\0|\x80|\xc0|\xf0|\0\xd8")
def seven_zip_header(data):
    """It lists the same names whether it is packed or not."""
    header = b"\1" + data
    packed = lzma.compress(header, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 2**16}])
    place = b"\x17\x06\0\1\x09\xc0" + struct.pack("<H", len(packed)) + b"\0\7\x0b\1\0\1\x21\x21\1\0"

    def listed(before, last):
        start = b"7z\xbc\xaf\x27\x1c" + struct.pack("<6xQQ4x", len(before), len(last))
        return archives.seven_zip(start + before + last, "").members

    assert listed(packed, place) == listed(b"", header)
