"""Draw the images that tests put to models."""

import base64
import io
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont


def draw_receipt(path, items, **options):
    """Draw a receipt for these prices by name, and return its total as printed."""
    total = f"{sum(items.values()):.2f}"
    picture, font = Image.new("RGB", (420, 200 + 44 * len(items)), "white"), ImageFont.load_default(30)
    draw = ImageDraw.Draw(picture)
    draw.text((210, 44), "CORNER SHOP", "black", font, "mm")
    lines = [*((name, f"{price:.2f}") for name, price in items.items()), ("", ""), ("TOTAL", total)]
    for index, (name, price) in enumerate(lines):
        draw.text((30, 90 + 44 * index), name, "black", font)
        draw.text((390, 90 + 44 * index), price, "black", font, "ra")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return total


def images_in(request):
    """Return the bytes of each image in a request's last message."""
    parts = request["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part] if isinstance(parts, list) else []
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def opened(content):
    return Image.open(io.BytesIO(content))
