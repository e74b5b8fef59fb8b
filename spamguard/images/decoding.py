"""The child process's jobs on images: hashing one, and making a page of it to be read.

An image's 64-bit hash says which of its coarse cosine waves lie above their median. Re-encoding, rescaling
and speckles change the fine waves, which are left out.
"""

from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from math import cos, pi, sqrt
from operator import mul
from statistics import median

from PIL import Image, ImageFile, ImageFilter, ImageSequence, WebPImagePlugin

MAX_ENLARGEMENT = 2.0  # Tesseract misreads letters of the size that screens show.

# Pillow has the others at hand. Asked for one that it has not, it loads all of its fifty.
FORMATS = ("GIF", "JPEG", "PNG", WebPImagePlugin.WebPImageFile.format, "BMP")
MAX_PIXELS = 16_000_000  # A phone's photograph. For an animation, of all the frames that are looked at.
MAX_FRAMES = 20
MIN_SIDE, MIN_PIXELS = 20, 8_000  # Less is an icon, a button or a rule, which unrelated mail shares.

ImageFile.LOAD_TRUNCATED_IMAGES = True  # Mail readers show what there is of a broken file.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this, also in a later frame that grows.

SIDE = 48
MAX_WORKING_SIZE = (800, 800)
SPECKLE_RADIUS, INK_CONTRAST = 2, 32  # Blurred so far, a speckle is too faint to count as ink.
# In grey levels. In a blank image, a gradient or stripes most waves are nil, so the bits would be chance.
MIN_MEDIAN_AMPLITUDE = 0.15


def hashes(file: bytes) -> list[int]:
    grey = _sizeable(file)
    return list(_hashes_of(grey)) if grey else []


def page(file: bytes, pixels: int) -> bytes:
    """As PGM, so that Tesseract's own decoders never meet the sender's bytes."""
    if not (grey := _sizeable(file)):
        return b""
    scale = min(MAX_ENLARGEMENT, sqrt(pixels / (grey.width * grey.height)))
    size = max(int(grey.width * scale), 1), max(int(grey.height * scale), 1)
    grey.resize(size).save(saved := BytesIO(), "PPM")
    return saved.getvalue()


def _cosines(waves: range) -> list[list[float]]:
    return [[cos(pi * (place + 0.5) * wave / SIDE) * 2 / SIDE for place in range(SIDE)] for wave in waves]


# Pictures of text share their lines and margins, and differ along the lines. With the usual 8 by 8
# coarsest waves, other words in the same layout often give nearly the same hash.
_ACROSS, _DOWN = _cosines(range(3, 19)), _cosines(range(1, 5))


def _hashes_of(grey: Image.Image) -> set[int]:
    """Of the whole, and of what lies within its margins, which some spam varies from copy to copy."""
    grey.thumbnail(MAX_WORKING_SIZE)
    views = grey, _without_margins(grey)
    return {found for view in views if min(view.size) >= MIN_SIDE and (found := _hash_of(view))}


def _without_margins(grey: Image.Image) -> Image.Image:
    counts = grey.histogram()
    paper = counts.index(max(counts))
    is_ink = [abs(level - paper) > INK_CONTRAST for level in range(len(counts))]
    return grey.crop(grey.filter(ImageFilter.BoxBlur(SPECKLE_RADIUS)).point(is_ink).getbbox())


def _hash_of(grey: Image.Image) -> int | None:
    """None if it has too little in it to be told from others."""
    pixels = grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes()
    rows = [_amplitudes(pixels[start : start + SIDE], _ACROSS) for start in range(0, len(pixels), SIDE)]
    waves = [amplitude for column in zip(*rows, strict=True) for amplitude in _amplitudes(column, _DOWN)]
    if median(map(abs, waves)) < MIN_MEDIAN_AMPLITUDE:
        return None
    middle = median(waves)
    return sum(1 << bit for bit, amplitude in enumerate(waves) if amplitude > middle)


def _amplitudes(line: Sequence[float], cosines: list[list[float]]) -> list[float]:
    return [sum(map(mul, line, cosine)) for cosine in cosines]


def _sizeable(file: bytes) -> Image.Image | None:
    """None if it is too small to matter. Raises at once if it is too large."""
    image = Image.open(BytesIO(file), formats=FORMATS)
    return shown(image) if min(image.size) >= MIN_SIDE and image.width * image.height >= MIN_PIXELS else None


def shown(image: Image.Image, enough: tuple[int, int] | None = None) -> Image.Image:
    """What a reader sees, in grey. A JPEG may be scaled down towards the size that is `enough`."""
    image.draft("L", enough)  # Its colours need not be decoded.
    if image.format == "GIF":
        image = _longest_shown(image)
    if not image.has_transparency_data:
        return image.convert("L")
    paper, with_alpha = Image.new("L", image.size, "white"), image.convert("RGBA")
    paper.paste(with_alpha, mask=with_alpha)
    return paper


def _longest_shown(animation: Image.Image) -> Image.Image:
    """Spam puts brief frames of noise around the one that is meant to be read."""
    limit = min(MAX_FRAMES, MAX_PIXELS // (animation.width * animation.height))
    best, longest = animation, -1
    for frame in islice(ImageSequence.Iterator(animation), limit):
        if (duration := frame.info.get("duration", 0)) >= longest:
            best, longest = frame.copy(), duration
    return best
