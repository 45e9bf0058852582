"""Draw the manual's pictures again: ``python docs/draw_pictures.py [page.md ...]``.

Each image in ``pictures/`` is the figure that its page's examples have drawn last at that point.
"""

import doctest
import re
import sys
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

IMAGE = re.compile(r"!\[[^]]*\]\((pictures/[^)]+)\)")


def run(text: str, names: dict) -> None:
    for example in doctest.DocTestParser().get_examples(text):
        shown_errors = (Exception,) if example.exc_msg else ()
        with redirect_stdout(StringIO()), suppress(*shown_errors):
            exec(example.source, names)


def draw(page: Path) -> None:
    parts, names = IMAGE.split(page.read_text(encoding="utf-8")), {}
    for text, image in zip(parts[:-1:2], parts[1::2], strict=True):
        run(text, names)
        path = page.parent / image
        plt.savefig(path, dpi=90, bbox_inches="tight")
        plt.close("all")
        # A palette makes the file several times smaller.
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or Path(__file__).parent.glob("*.md")):
        draw(page)
