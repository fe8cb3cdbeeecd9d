"""The projects that are worked on, and what a model would know about each after a look around."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..bench.errors import require
from .machine import INDEX_HOST, ROOT, WORKSPACE
from .servers import DEPENDENCY

OWN_FILES = Path(__file__).parent.parent / "fixtures" / "day"
PYTHON = ".venv/bin/python"
UNITTEST = f"{PYTHON} -m unittest"
NEW_VENV = f"{Path(sys.executable).resolve()} -m venv .venv"
NPM_CACHE = ROOT / "npm"
TAPE = "node_modules/.bin/tape"


@dataclass(frozen=True)
class Bug:
    """A bug is planted by putting `wrong` in place of `right`. The command `check` then fails.

    In Python the two differ in length, or a cached compilation from the same second would hide the change.
    """

    path: str
    right: str
    wrong: str
    check: str


@dataclass(frozen=True)
class Language:
    comment: str
    add_dependency: str
    use_dependency: str
    serve: str


@dataclass(frozen=True)
class Project:
    name: str
    install: Callable[[], None]
    # A task installs this way, with no network, in a copy that lacks the ignored folders.
    reinstall: str
    language: Language
    test: str
    bugs: tuple[Bug, Bug, Bug]
    # This name is in the code, in the tests and in the manual.
    symbol: str
    manual: str
    # The command comes first and then each input, all with what they must print.
    debugging: list[tuple[str, str]]


def prepare(*command: str | Path, folder: Path = WORKSPACE) -> None:
    """Runs a step of an installation, with the caller's own settings for the registries."""
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    require(done.returncode == 0, f"{command} failed: {done.stderr[-1000:]}")


def unpack(pattern: str) -> None:
    WORKSPACE.mkdir(parents=True)
    prepare("tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", next(ROOT.glob(pattern)))


def install_shop() -> None:
    shutil.copytree(OWN_FILES, WORKSPACE)
    prepare(sys.executable, "-m", "venv", ".venv")


def install_cachetools() -> None:
    wanted = ["cachetools==5.5.2", "setuptools==80.9.0", "wheel==0.45.1"]
    prepare(sys.executable, "-m", "pip", "download", "--no-binary=cachetools", *wanted, folder=ROOT)
    unpack("cachetools-*.tar.gz")
    prepare(sys.executable, "-m", "venv", ".venv")
    prepare(PYTHON, "-m", "pip", "install", "--no-index", "--find-links", ROOT, "--editable", ".")


def install_minimist() -> None:
    prepare("npm", "pack", "minimist@1.2.8", folder=ROOT)
    unpack("minimist-*.tgz")
    # Its linters and release tools are hundreds of packages that the tests don't need.
    manifest = WORKSPACE / "package.json"
    only_tests = {"devDependencies": {"tape": "5.9.0"}, "scripts": {"test": "tape 'test/*.js'"}}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | only_tests, indent="\t") + "\n")
    # `npm ci` works offline only if the lock file says where each package came from.
    options = ["--ignore-scripts", "--no-audit", "--no-omit-lockfile-registry-resolved", "--cache", NPM_CACHE]
    prepare("npm", "install", *options)


IN_PYTHON = Language(
    comment="#",
    add_dependency=f"{PYTHON} -m pip install --trusted-host {INDEX_HOST} --index-url {{index}}/simple {DEPENDENCY}",
    use_dependency=f"{PYTHON} -c 'import {DEPENDENCY}'",
    serve=f"{PYTHON} -u -m http.server --bind 127.0.0.1 0",
)
IN_NODE = Language(
    comment="//",
    add_dependency=f"npm install --registry {{index}}/npm/ {DEPENDENCY}",
    use_dependency=f"node -e 'require(\"{DEPENDENCY}\")'",
    serve="""node -e 'const server = http.createServer((_, reply) => reply.end(fs.readdirSync(".").join()))
server.listen(0, "127.0.0.1", () => console.log(`Serving on port ${server.address().port}`))'""",
)

SHOP = Project(
    name="shop",
    install=install_shop,
    reinstall=f"{NEW_VENV} --without-pip",
    language=IN_PYTHON,
    test=UNITTEST,
    bugs=(
        Bug("shop.py", "price * count", "price ** count", f"{UNITTEST} -k subtotal"),
        Bug("shop.py", "100 - percent", "1000 - percent", f"{UNITTEST} -k discount"),
        Bug("shop.py", "cents >= 5000", "cents > 5000000", f"{UNITTEST} -k postage"),
    ),
    symbol="subtotal",
    manual="README.md",
    debugging=[
        (f"{PYTHON} -m pdb -m unittest", "(Pdb)"),
        ("break shop.py:5", "Breakpoint 1"),
        ("continue", "subtotal()"),
        ("p items", "(250, 3)"),
    ],
)
CACHETOOLS = Project(
    name="cachetools",
    install=install_cachetools,
    reinstall=f"{NEW_VENV} && {PYTHON} -m pip install --no-index --find-links {ROOT} --editable .",
    language=IN_PYTHON,
    test=UNITTEST,
    bugs=(
        Bug("src/cachetools/keys.py", "return typedkey(*", "return typedkey(self, *", f"{UNITTEST} tests.test_keys"),
        Bug("src/cachetools/__init__.py", "time + self.__ttl", "time + 2 * self.__ttl", f"{UNITTEST} tests.test_ttl"),
        Bug("src/cachetools/__init__.py", "self.__choice(list(self))", "max(self)", f"{UNITTEST} tests.test_rr"),
    ),
    symbol="typedmethodkey",
    manual="docs/index.rst",
    debugging=[
        (f"{PYTHON} -m pdb -m unittest tests.test_keys", "(Pdb)"),
        ("break src/cachetools/keys.py:62", "Breakpoint 1"),
        ("continue", "typedmethodkey()"),
        ("step", "typedkey()"),
        ("p args", "()"),
    ],
)
MINIMIST = Project(
    name="minimist",
    install=install_minimist,
    reinstall=f"cp -a {NPM_CACHE} $TMPDIR/npm$$ && npm ci --offline --no-update-notifier --cache $TMPDIR/npm$$",
    language=IN_NODE,
    test="npm test",
    bugs=(
        Bug("index.js", "0x[0-9a-f]+", "0x[0-9]+", f"{TAPE} test/num.js"),
        Bug("index.js", "if (opts.stopEarly)", "if (opts.stopearly)", f"{TAPE} test/stop_early.js"),
        Bug("index.js", "flags.allBools = true", "flags.allBools = false", f"{TAPE} test/all_bool.js"),
    ),
    symbol="stopEarly",
    manual="README.md",
    debugging=[
        ("node inspect --port=0 example/parse.js -x 3", "Break on start"),
        ("next", "break in example/parse.js:4"),
        ("exec argv.x + 39", "42"),
    ],
)
PROJECTS = {project.name: project for project in [SHOP, CACHETOOLS, MINIMIST]}
