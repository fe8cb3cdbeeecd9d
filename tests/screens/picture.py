"""Draws rows of text with style codes, as a terminal with a dark or a light theme would."""

import re
from dataclasses import dataclass, replace
from functools import cache

from PIL import Image, ImageColor, ImageDraw, ImageFont

FONT_PIXELS = 20
CELL_WIDTH, CELL_HEIGHT = 12, 26
MARGIN = 20
STYLE_CODE = re.compile(r"\x1b\[([\d;]*)m")


@dataclass(frozen=True)
class Theme:
    background: str
    text: str
    colours: tuple[str, ...]


THEMES = {
    "dark": Theme(
        "#1c1f26", "#d8dce4", ("#000", "#ef6b73", "#8fc97a", "#e5c07b", "#6cb0f5", "#c88ae6", "#5cc2cf", "#ccc")
    ),
    "light": Theme(
        "#ffffff", "#24292f", ("#000", "#cf222e", "#1a7f37", "#9a6700", "#0969da", "#8250df", "#0b7c8c", "#777")
    ),
}


@dataclass(frozen=True)
class Style:
    colour: int | None = None
    attributes: frozenset[int] = frozenset()

    def after(self, code: int) -> "Style":
        if code == 0:
            return Style()
        if 30 <= code <= 37 or code == 39:
            return replace(self, colour=None if code == 39 else code - 30)
        return replace(self, attributes=self.attributes | {code})


BOLD, DIM, ITALIC, UNDERLINE, INVERSE = 1, 2, 3, 4, 7


def draw(rows: list[str], columns: int, theme: Theme) -> Image.Image:
    size = (columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, theme.background)
    canvas, style = ImageDraw.Draw(image), Style()
    for number, row in enumerate(rows):
        x, y = MARGIN, MARGIN + number * CELL_HEIGHT
        # The pattern has a group, so text and codes alternate.
        for index, piece in enumerate(STYLE_CODE.split(row)):
            if index % 2:
                for code in piece.split(";"):
                    style = style.after(int(code or 0))
                continue
            for character in piece:
                draw_cell(canvas, x, y, character, style, theme)
                x += CELL_WIDTH
    return image


def draw_cell(canvas: ImageDraw.ImageDraw, x: int, y: int, character: str, style: Style, theme: Theme) -> None:
    ink = ImageColor.getrgb(theme.text if style.colour is None else theme.colours[style.colour])
    paper = ImageColor.getrgb(theme.background)
    if DIM in style.attributes:
        red, green, blue = ((3 * front + 2 * back) // 5 for front, back in zip(ink, paper, strict=True))
        ink = (red, green, blue)
    if INVERSE in style.attributes:
        canvas.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 2), fill=ink)
        ink = paper
    canvas.text((x, y), character, fill=ink, font=font(BOLD in style.attributes, ITALIC in style.attributes))
    if UNDERLINE in style.attributes:
        canvas.line((x, y + CELL_HEIGHT - 3, x + CELL_WIDTH, y + CELL_HEIGHT - 3), fill=ink)


@cache
def font(is_bold: bool, is_italic: bool) -> ImageFont.FreeTypeFont:
    face = "Bold" * is_bold + "Oblique" * is_italic
    return ImageFont.truetype(f"DejaVuSansMono-{face}".rstrip("-") + ".ttf", FONT_PIXELS)
