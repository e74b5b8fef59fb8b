"""Archives, disk images and signed data, as the usual programs write them."""

import subprocess

import pytest

from tests.programs import require
from tests.support.attachments.samples import PROGRAM, mail, policy_hit, verdicts
from tests.support.containers.files import LINK, opened

NAME = "增值税 invoice of March.js"
DISKS = {
    "ISO 9660": ["genisoimage -J -input-charset utf-8 -o out in"],
    "UDF": ["genisoimage -udf -input-charset utf-8 -o out in"],
    "FAT": ["mkfs.vfat -C out 1440", "mcopy -s -i out in ::"],
    "NTFS": ["truncate -s 2M out", "mkntfs -Ffq out", "find in -type f -execdir ntfscp ../out {} {} ;"],
}


@pytest.fixture
def made(tmp_path):
    def make(commands, files):
        (tmp_path / "in").mkdir()
        for name, content in files.items():
            (tmp_path / "in" / name).write_bytes(content)
        for program, *words in map(str.split, commands):
            environment = {"LC_ALL": "C.UTF-8", "PATH": "/usr/sbin:/usr/bin"}
            subprocess.run(
                [require(program), *words], cwd=tmp_path, env=environment, check=True, capture_output=True
            )
        return (tmp_path / "out").read_bytes()

    return make


@pytest.mark.parametrize("options", ["", "-mhc=off", "-psecret"])
def test_names_in_7z(made, options):
    others = {f"{number}.txt": b"a" for number in range(100)}
    archive = made([f"7z a -t7z {options} out.7z in", "mv out.7z out"], {NAME: b"a", **others})
    assert {f"in/{name}" for name in (NAME, *others)} <= set(opened("a", archive).files[0].members)
    assert policy_hit(mail("a", archive)) == "scripts"


def test_7z_with_encrypted_names_is_a_finding(made):
    archive = made(["7z a -psecret -mhe=on out.7z in", "mv out.7z out"], {NAME: b"a"})
    assert opened("a.7z", archive).unread == ["a file is encrypted"]


@pytest.mark.parametrize("kind", DISKS)
def test_names_in_a_disk_image(made, kind):
    assert NAME in opened("a", made(DISKS[kind], {NAME: b"a"})).files[0].members


@pytest.mark.parametrize("kind", DISKS)
def test_a_disk_image_is_a_sign(made, kind):
    (verdict,) = verdicts(mail("a", made(DISKS[kind], {"a.txt": b"a"})))
    assert (verdict.action, [finding.name for finding in verdict.findings]) == ("accept", ["DISK_IMAGE"])


@pytest.mark.parametrize("kind", DISKS)
def test_a_program_in_a_disk_image_is_known_by_its_content(made, kind):
    (verdict,) = verdicts(mail("a.img", made(DISKS[kind], {"a.dat": PROGRAM + bytes(2000)})))
    assert verdict.action == "tag" and '"programs"' in verdict.findings[0].reason


@pytest.mark.parametrize("options", ["", "-stream"])
def test_signed_data(made, options):
    commands = [
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=ann",
        f"openssl cms -sign -nodetach {options} -in in/a -signer cert -inkey key -outform DER -out out",
    ]
    text = b"Content-Type: text/plain\n\n" + b"Hello.\n" * 2000 + LINK.encode()
    assert opened("smime.p7m", made(commands, {"a": text})).links == [LINK]
