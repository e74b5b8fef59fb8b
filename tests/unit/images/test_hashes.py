"""Which images get hashes, and what those survive."""

import itertools
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from spamguard.checks.near_copies.index import MAX_IMAGE_DISTANCE
from spamguard.images import MAX_IMAGE_BYTES, MAX_IMAGES, hashes_in, images_in, page_of
from spamguard.images.decoding import FORMATS
from tests.programs import PATIENCE
from tests.support.images.pictures import mail, poster, saved, shapes, speckled


def distance(one, other):
    pairs = itertools.product(hashes_in(mail(one)), hashes_in(mail(other)))
    return min((a ^ b).bit_count() for a, b in pairs)


def animated(image):
    noise = speckled(Image.new("RGB", image.size, "white"))
    return saved(noise, "GIF", save_all=True, append_images=[image, noise], duration=[10, 60_000, 10])


EDITS = {kind: lambda image, kind=kind: saved(image, kind) for kind in FORMATS} | {
    "coarse": lambda image: saved(image, "JPEG", quality=25),
    "smaller": lambda image: saved(ImageOps.scale(image, 0.6)),
    "larger": lambda image: saved(ImageOps.scale(image, 2.5)),
    "speckled": lambda image: saved(speckled(image)),
    "animated": animated,
    "unfinished": lambda image: saved(image, "PNG")[:-20],
}


@pytest.mark.parametrize("image", [poster(), shapes(1)], ids=["text", "shapes"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_near(image, edit):
    assert distance(saved(image), EDITS[edit](image)) <= MAX_IMAGE_DISTANCE


def test_margins_do_not_matter():
    assert distance(saved(poster()), saved(ImageOps.expand(poster(), (90, 5, 0, 70), "white"))) == 0


def test_what_is_transparent_counts_as_white():
    ink = Image.new("RGBA", poster().size, "black")
    ink.putalpha(ImageOps.invert(poster().convert("L")))
    assert distance(saved(poster()), saved(ink)) <= MAX_IMAGE_DISTANCE


def test_different_images_are_far_apart():
    minutes = poster("Minutes of the May meeting\nThe budget was approved.\nWe meet again on Friday")
    files = map(saved, [poster(), minutes, *map(shapes, range(6))])
    assert min(itertools.starmap(distance, itertools.combinations(files, 2))) > 2 * MAX_IMAGE_DISTANCE


@pytest.mark.parametrize(
    "file",
    [
        saved(Image.new("RGB", (600, 400), "red")),
        saved(Image.linear_gradient("L")),
        saved(shapes(1).resize((64, 64))),
        saved(shapes(1).resize((900, 12))),
        saved(shapes(1).convert("1").resize((5000, 4000))),
        saved(shapes(1)) + bytes(MAX_IMAGE_BYTES),
        saved(shapes(1), "TIFF"),
    ],
    ids=["blank", "gradient", "icon", "rule", "too many pixels", "too many bytes", "rare format"],
)
def test_some_images_give_none(file):
    assert hashes_in(mail(file)) == []


def test_the_declared_type_does_not_matter():
    file = saved(poster())
    assert hashes_in(mail(file, declared="application/octet-stream")) == hashes_in(mail(file)) != []


def test_small_images_do_not_crowd_out_a_large_one():
    icons, large = [saved(shapes(seed).resize((20, 20))) for seed in range(20)], saved(poster())
    found = images_in(mail(*icons, large))
    assert (len(found), found[0]) == (MAX_IMAGES, large)


@settings(max_examples=60)
@given(st.sampled_from(FORMATS), st.integers(4, 300), st.binary(min_size=1, max_size=8))
def test_a_damaged_file_does_not_hide_its_neighbour(kind, place, damage):
    file, sound = bytearray(saved(shapes(2), kind)), saved(poster())
    file[place : place + len(damage)] = damage
    assert set(hashes_in(mail(bytes(file), sound))) >= set(hashes_in(mail(sound))) != set()


def test_the_caller_never_loads_pillow():
    code = "import sys, spamguard.images as i; print(len(i.hashes_in(sys.stdin.buffer.read())), *sys.modules)"
    count, *modules = subprocess.check_output(
        [sys.executable, "-c", code], input=mail(saved(poster()))
    ).split()
    assert int(count) and b"PIL" not in modules


def test_a_page_keeps_to_its_pixels():
    kind, width, height, *_ = page_of(saved(poster()), 50_000, time.monotonic() + PATIENCE).split()
    assert kind == b"P5"
    assert 45_000 < int(width) * int(height) <= 50_000
