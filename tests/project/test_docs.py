"""The manual's examples run as written, and its tables match the product."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import pytest

from archiver.cli.main import COMMANDS
from archiver.config.scrapy_names import HONOURED, REFUSED
from benchmarks.adaptive import simulate
from tests.support.cli import BIN, ROOT, run
from tests.support.site import Reply

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
EXAMPLE = "127.0.0.1:8000"
TYPES = {".html": "text/html", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def serve_example(hit):
    path = ROOT / "examples/site" / (hit.target[1:] or "index.html")
    return Reply(path.read_bytes(), mime=TYPES[path.suffix]) if path.is_file() else None


def test_the_tutorial_prints_what_it_shows(site):
    def with_validator(hit):
        if "if-modified-since" in hit.headers:
            return Reply(status=304)
        reply = serve_example(hit)
        if reply and hit.target != "/robots.txt":
            reply.headers = {"Last-Modified": "Mon, 05 Jan 2026 10:00:00 GMT"}
        return reply

    site.default = with_validator
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for script, shown in zip(blocks(TUTORIAL, "sh"), blocks(TUTORIAL, "text"), strict=True):
        script, shown = (t.replace(EXAMPLE, f"127.0.0.1:{site.port}") for t in (script, shown))
        command = ["sh", "-ec", script]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert re.fullmatch(".*".join(map(re.escape, shown.split("…"))), done.stdout), done.stdout
    assert Path("gazette.wacz").exists()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "sh") and p != TUTORIAL], ids=lambda p: p.name
)
def test_shell_examples_run(page, site):
    def here(text):
        return text.replace(EXAMPLE, f"127.0.0.1:{site.port}")

    site.default = serve_example
    Path("examples").symlink_to(ROOT / "examples")
    run("crawl", site.url(), "--delay", "0")
    for config in (text for text in blocks(page, "toml") if "[collections." in text):
        Path("archiver.toml").write_text(here(config))
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    script = here("".join(blocks(page, "sh")))
    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in (re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/settings_page.py"))["page"]()
    assert (ROOT / "docs/settings.md").read_text() == page, "run docs/settings_page.py"


def test_every_scrapy_redis_setting_is_listed():
    fleet = (ROOT / "docs/fleet.md").read_text()
    assert [name for name in (*HONOURED, *REFUSED) if f"`{name}`" not in fleet] == []


@pytest.mark.parametrize("command", [name for group in COMMANDS.values() for name in group])
def test_each_command_has_help_and_is_in_the_manual(command):
    assert "--archive" in run(command, "--help").stdout
    assert f"`{command}" in (ROOT / "docs/commands.md").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_adaptive_recrawl_catches_more_versions_than_a_fixed_interval(seed):
    found = simulate(seed, 300)
    assert found["adaptive"] > 1.3 * found["fixed"]
