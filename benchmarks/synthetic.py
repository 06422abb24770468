"""A synthetic web: every domain serves one tree of pages, of the documentation sites' mean size."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import SITES, Nginx, nginx, scratch
from tests.support.ports import free_port

PAGES = 1000
_TEXT = 28_000


def domain(number: int) -> str:
    return f"site{number}.test"


def _write_pages(root: Path, linked: bool) -> None:
    """Real words in made-up order, with 40 links that repeat and 8 that go deeper."""
    words = Path(SITES["python3.11-doc"][0], "_sources/library/stdtypes.rst.txt").read_text()
    vocabulary, rng = [word for word in words.split() if word.isalpha()], random.Random(1)
    for page in range(PAGES):
        children = [*range(40), *range(page * 8 + 1, min(page * 8 + 9, PAGES))]
        links = "".join(f'<li><a href="/{n}.html">Page {n}</a>' for n in children * linked)
        starts = (rng.randrange(len(vocabulary) - 60) for _ in range(_TEXT // 330))
        text = "".join(f"<p>{' '.join(vocabulary[at : at + 60])}</p>\n" for at in starts)
        (root / f"{page}.html").write_text(f"<title>Page {page}</title><ul>{links}</ul>{text}")
    (root / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")


def _write_certificates(folder: Path, domains: int) -> None:
    import trustme

    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in map(domain, range(domains)):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(
            folder / f"{name}.pem"
        )


@contextmanager
def synthetic_web(
    latency: float = 0, tls_domains: int = 0, linked: bool = True
) -> Iterator[tuple[Nginx, int, Path]]:
    """Gives the server, its port, and the file of the authority behind its certificates."""
    with scratch() as folder:
        (root := folder / "pages").mkdir()
        _write_pages(root, linked)
        port, tls = free_port(), ""
        if tls_domains:
            _write_certificates(folder, tls_domains)
            pem = f"{folder}/$ssl_server_name.pem"
            tls = f"ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.3;"
        wait = f"location / {{ echo_sleep {latency}; echo_exec @file; }} location @file {{ }}"
        listen = f"listen 127.0.0.1:{port} backlog=4096 {'ssl' * bool(tls)};"
        server = f"server {{ {listen} root {root}; {tls} {wait if latency else ''} }}"
        with nginx(server, port, ["ngx_http_echo_module"] if latency else []) as running:
            yield running, port, folder / "ca.pem"


def steady_rate(times: list[float], skip: float, window: float) -> float:
    """Responses a second in a window that begins `skip` seconds after the first."""
    start = min(times) + skip
    if max(times) < start + window:
        raise SystemExit("The crawl ended before the window did")
    return sum(start <= time < start + window for time in times) / window
