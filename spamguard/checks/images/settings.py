"""The [images] table."""

from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings import table


class ImageSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is done about spam that comes as [images](images.md)."""

    little_text: Annotated[
        int,
        Meta(
            ge=0,
            description="Images are compared with reported ones only in mail that has fewer characters "
            "of text than this. With 0 they never are.",
        ),
    ] = 1500
    read_text: Annotated[
        bool, Meta(description="Read the text in images with Tesseract, where that could get mail tagged.")
    ] = False
    languages: Annotated[
        tuple[str, ...],
        Meta(min_length=1, description='As `tesseract --list-langs` names them, such as `"chi_sim"`.'),
    ] = ("eng",)
    max_points: Annotated[
        float, Meta(gt=0, le=1000, description="The most that the text in images adds to a score.")
    ] = 5.0
    max_pixels: Annotated[
        int,
        Meta(
            ge=100_000,
            le=16_000_000,
            description="The images of one message are scaled to at most this many pixels to be read.",
        ),
    ] = 2_000_000
    max_seconds: Annotated[
        float, Meta(gt=0, le=60, description="Reading the images of one message is given up after this long.")
    ] = 5.0


IMAGES = table("images", ImageSettings)
