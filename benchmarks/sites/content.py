"""What the sites are about: twelve trees, as Markdown, JSON, an API description and pictures."""

import json
import struct
import zlib
from pathlib import Path

_USES = {
    "alder": "clogs", "ash": "oars", "beech": "chairs", "birch": "brooms", "cedar": "pencils",
    "elm": "keels", "hazel": "hurdles", "larch": "fences", "maple": "violins", "oak": "barrels",
    "willow": "baskets", "yew": "longbows",
}  # fmt: skip
TREES = [
    {"slug": slug, "name": slug.title(), "summary": f"The wood of the {slug} is made into {use}."}
    for slug, use in _USES.items()
]
_SEASONS = ("Spring", "Summer", "Autumn", "Winter")


def write(path: Path, data: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def png(width: int, height: int) -> bytes:
    """A grey picture. Each one in a site has its own size, by which a browser tells it apart."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    rows = (b"\0" + bytes([(width * 7 + height * 13) % 200]) * width) * height
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def write_images(folder: Path) -> None:
    for number, slug in enumerate(_USES):
        write(folder / f"{slug}.png", png(300 + number, 200))
        write(folder / f"{slug}-bark.png", png(300 + number, 100))


def write_tiles(folder: Path) -> None:
    for zoom in (2, 3, 4):
        for x in range(2**zoom):
            for y in range(2**zoom):
                write(folder / f"{zoom}/{x}/{y}.png", png(256 + x, 256 + y))


def write_handbook(folder: Path) -> None:
    """A page of Markdown for each tree, and an index."""
    links = "".join(f"- [{tree['name']}](trees/{tree['slug']}.md)\n" for tree in TREES)
    write(folder / "index.md", f"# Arboretum\n\nTwelve trees grow here.\n\n{links}")
    write_images(folder / "trees")
    for tree in TREES:
        slug = tree["slug"]
        parts = [f"# {tree['name']}", tree["summary"], f"![The tree](./{slug}.png)"]
        for season in _SEASONS:
            parts += [f"## {season}", *[f"In {season.lower()} the {slug} is measured. " * 12] * 3]
        parts.append(f"![Its bark](./{slug}-bark.png)")
        write(folder / f"trees/{slug}.md", "\n\n".join(parts) + "\n")


def write_api(folder: Path) -> None:
    """An OpenAPI description, whose schema is a second file."""
    fields = {"girth": {"type": "integer", "example": 412}, "planted": {"type": "string"}}
    write(folder / "tree.json", json.dumps({"type": "object", "properties": fields}))
    content = {"application/json": {"schema": {"$ref": "tree.json"}}}
    paths = {
        f"/trees/{tree['slug']}": {
            "get": {
                "tags": [
                    "conifers" if tree["slug"] in ("cedar", "larch", "yew") else "broadleaves"
                ],
                "operationId": tree["slug"],
                "summary": f"Read the {tree['slug']}",
                "description": tree["summary"],
                "responses": {"200": {"description": "Its measurements", "content": content}},
            }
        }
        for tree in TREES
    }
    write(folder / "logo.png", png(120, 60))
    about = {"title": "Arboretum API", "version": "1", "description": "![Logo](api/logo.png)"}
    write(folder / "openapi.json", json.dumps({"openapi": "3.0.3", "info": about, "paths": paths}))
