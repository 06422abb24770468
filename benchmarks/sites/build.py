"""Installs the tools that `sources/` pins, and builds each site once. It needs Node.js 20.19."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.sites import content
from benchmarks.sites.content import TREES, write

SOURCES = Path(__file__).with_name("sources")
DEFAULT_FOLDER = Path(__file__).parents[2] / ".tools" / "sites"


def built(folder: Path, name: str) -> Path:
    """The folder to serve. It is built again when its sources or the tools have changed."""
    folder = folder.resolve()
    tools, site = folder / "tools", folder / name
    pins = [SOURCES / file for file in ("package.json", "package-lock.json", "requirements.txt")]
    _once(folder / "tools.done", pins, lambda: _install(tools, pins))

    def build() -> None:
        print(f"Building {name} in {site}", file=sys.stderr)
        work = tools / name  # beside node_modules, so that imports are found
        for old in (site, work):
            shutil.rmtree(old, ignore_errors=True)
        work.mkdir()
        if (SOURCES / name).exists():
            _copy(SOURCES / name, work)
        _BUILDERS[name](work, tools).rename(site)

    own = sorted(path for path in (SOURCES / name).rglob("*") if path.is_file())
    _once(folder / f"{name}.done", [*pins, *own, Path(__file__), Path(content.__file__)], build)
    return site


def _once(mark: Path, inputs: list[Path], work: Callable[[], None]) -> None:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not mark.exists() or mark.read_text() != digest:
        mark.unlink(missing_ok=True)
        work()
        mark.write_text(digest)


def _install(tools: Path, pins: list[Path]) -> None:
    if not shutil.which("npm"):
        sys.exit("Building the sites needs Node.js 20.19 or later, with npm on the PATH.")
    print(f"Installing the sites' tools in {tools}", file=sys.stderr)
    for pin in pins:
        write(tools / pin.name, pin.read_bytes())
    _run(tools, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    _run(tools, sys.executable, "-m", "venv", "python")
    _run(tools, tools / "python/bin/pip", "install", "-r", "requirements.txt")


def _run(folder: Path, *command: str | Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed in {folder}:\n{done.stdout}{done.stderr}")


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True)


def _swagger_ui(work: Path, tools: Path) -> Path:
    _copy(tools / "node_modules/swagger-ui-dist", work)
    _copy(SOURCES / "swagger-ui", work)  # over the package's own, which names a public server
    content.write_api(work / "api")
    return work


def _redoc(work: Path, tools: Path) -> Path:
    shutil.copy(tools / "node_modules/redoc/bundles/redoc.standalone.js", work)
    content.write_api(work / "api")
    return work


def _docsify(work: Path, tools: Path) -> Path:
    _copy(tools / "node_modules/docsify/dist", work / "lib")
    content.write_handbook(work)
    write(work / "_sidebar.md", (work / "index.md").read_text().rpartition("\n\n")[2])
    return work


def _leaflet(work: Path, tools: Path) -> Path:
    _copy(tools / "node_modules/leaflet/dist", work / "lib")
    write(work / "api/trees.json", json.dumps(TREES))
    content.write_tiles(work / "tiles")
    return work


def _vitepress(work: Path, tools: Path) -> Path:
    content.write_handbook(work)
    write(work / "trees.json", json.dumps(TREES))
    _run(work, tools / "node_modules/.bin/vitepress", "build")
    return work / ".vitepress/dist"


def _react(work: Path, tools: Path) -> Path:
    content.write_images(work / "public/images")
    for name in ("trees", "search-index"):
        write(work / f"public/api/{name}.json", json.dumps(TREES))
    _run(work, tools / "node_modules/.bin/vite", "build")
    return work / "dist"


def _mkdocs(work: Path, tools: Path) -> Path:
    content.write_handbook(work / "docs")
    _run(work, tools / "python/bin/mkdocs", "build")
    return work / "site"


def _jupyterlite(work: Path, tools: Path) -> Path:
    _run(work, tools / "python/bin/jupyter-lite", "build", "--no-sourcemaps")
    return work / "_output"


_BUILDERS: dict[str, Callable[[Path, Path], Path]] = {
    "swagger-ui": _swagger_ui,
    "redoc": _redoc,
    "docsify": _docsify,
    "leaflet": _leaflet,
    "vitepress": _vitepress,
    "react": _react,
    "mkdocs": _mkdocs,
    "jupyterlite": _jupyterlite,
}
EIGHT = [*_BUILDERS]
