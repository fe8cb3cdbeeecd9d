"""A web server stands in for a package index, in pip's form and in npm's, and for a documentation site."""

import json
import shutil
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..bench.scratch import write
from .machine import ADDRESS, HOME, INDEX_HOST

DEPENDENCY = "smallchange"
POLL_SECS = 0.05
FACT = "Halves are rounded to the even cent."


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Keeps the requests off the terminal."""


def publish_wheel(site: Path) -> None:
    folder, about = site / "simple" / DEPENDENCY, f"{DEPENDENCY}-1.0.dist-info"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / f"{DEPENDENCY}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{DEPENDENCY}.py", "CENTS = 100\n")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {DEPENDENCY}\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


def publish_tarball(site: Path, port: int) -> None:
    manifest = {"name": DEPENDENCY, "version": "1.0.0"}
    write(site / "package/package.json", json.dumps(manifest))
    write(site / "package/index.js", "exports.cents = 100;\n")
    archive = Path(shutil.make_archive(str(site / DEPENDENCY), "gztar", site, "package"))
    release = {**manifest, "dist": {"tarball": f"http://{INDEX_HOST}:{port}/{archive.name}"}}
    releases = {"name": DEPENDENCY, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    write(site / "npm" / DEPENDENCY, json.dumps(releases))


@contextmanager
def web_server() -> Iterator[int]:
    """Gives its port."""
    site = HOME / "site"
    with ThreadingHTTPServer((ADDRESS, 0), partial(QuietHandler, directory=str(site))) as server:
        publish_wheel(site)
        publish_tarball(site, server.server_port)
        write(site / "guide.html", '<h1>Guide</h1><p>See <a href="/rounding.html">rounding</a>.</p>')
        write(site / "rounding.html", f"<h1>Rounding</h1><p>{FACT}</p>")
        threading.Thread(target=server.serve_forever, args=[POLL_SECS], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
