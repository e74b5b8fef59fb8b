"""Images, and mail that carries them, made as the tests run."""

import random
from email.message import EmailMessage
from email.policy import SMTP
from io import BytesIO

from PIL import Image, ImageDraw, ImageFont

OFFER = "Cheap pills, no prescription!\nLowest prices guaranteed.\nClick here and order now"


def poster(text=OFFER, font=None):
    image = Image.new("RGB", (480, 200), "white")
    ImageDraw.Draw(image).text((20, 30), text, "navy", font or ImageFont.load_default(28), spacing=16)
    return image


def shapes(seed):
    chance, image = random.Random(seed), Image.new("RGB", (400, 300), "white")
    for _ in range(30):
        centre = chance.randrange(400), chance.randrange(300)
        ImageDraw.Draw(image).circle(centre, chance.randrange(10, 60), tuple(chance.randbytes(3)))
    return image


def speckled(image, seed=0):
    chance, image = random.Random(seed), image.copy()
    for _ in range(image.width * image.height // 200):
        place = chance.randrange(image.width), chance.randrange(image.height)
        image.putpixel(place, tuple(chance.randbytes(3)))
    return image


def saved(image, kind="PNG", **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def mail(*files, text="", subject="Hello", declared="image/png"):
    message = EmailMessage(SMTP)
    message["From"], message["Subject"] = "ann@client.example", subject
    message.set_content(text)
    for file in files:
        message.add_attachment(file, *declared.split("/"), disposition="inline")
    return bytes(message)
