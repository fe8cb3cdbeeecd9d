"""Plays a scene of tests/fixtures/screens in tmux, and draws the screen as a PNG.

It needs tmux, Pillow and the DejaVu fonts.
"""

import argparse
from pathlib import Path

from .capture import capture
from .picture import THEMES, draw
from .scene import SCENES, Scene


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tests.screens", description=__doc__)
    parser.add_argument("scene", choices=sorted(path.stem for path in SCENES.glob("*.toml")))
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("--columns", type=int, default=80)
    parser.add_argument("--theme", choices=THEMES, default="dark")
    parser.add_argument("--binary", type=Path, default=Path("target/debug/steerline"))
    options = parser.parse_args()
    rows = capture(options.binary.resolve(), Scene.load(options.scene), options.columns)
    draw(rows, options.columns, THEMES[options.theme]).save(options.picture, optimize=True)


if __name__ == "__main__":
    main()
