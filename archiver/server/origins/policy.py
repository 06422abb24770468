"""What keeps a page with running scripts inside the archive.

Nothing here relies on the scripts that we add to a page, which the page can undo.

- A page loads only from the wildcard, where there are captures and nothing else.
- Its frame navigates only within the wildcard, because the page around it says so.
- Its sandbox opens no window and cannot navigate the tab.
- It has no service worker, which could answer with a page that has no policy.
"""

from base64 import b64encode
from functools import lru_cache
from hashlib import sha256

from archiver.server.origins import scripts
from archiver.server.origins.names import Wildcard

SANDBOX = (
    "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads allow-pointer-lock"
)


@lru_cache(maxsize=16)
def of_origins(wildcard: Wildcard) -> dict[str, str]:
    """The headers of every answer under the wildcard."""
    sites = f"*.{wildcard.suffix}"
    return {
        "Content-Security-Policy": (
            f"sandbox {SANDBOX}; default-src {sites} data: blob: 'unsafe-inline' 'unsafe-eval'; "
            f"form-action {sites}; base-uri {sites}; "
            f"frame-ancestors {sites} {' '.join(wildcard.dashboards)}"
        ),
        # Chromium's. It also covers WebRTC and connection hints, which the policy above cannot.
        "Connection-Allowlist": f'("*://{sites}/*");redirects=allow',
        "X-DNS-Prefetch-Control": "off",
        "Origin-Agent-Cluster": "?1",
        # The server learns from it which page an embed belongs to.
        "Referrer-Policy": "unsafe-url",
        "Cache-Control": "private, no-cache",  # a new block must take effect
    }


def without_scripts(wildcard: Wildcard) -> str:
    """The origins' content policy, for a file whose scripts must not run."""
    return f"{of_origins(wildcard)['Content-Security-Policy']}; script-src 'none'"


def of_pdf(wildcard: Wildcard) -> str:
    """The content policy of a PDF file, which browsers do not show in a sandbox."""
    return f"script-src 'none'; frame-ancestors {' '.join(wildcard.dashboards)}"


@lru_cache(maxsize=16)
def of_frame_page(wildcard: Wildcard) -> str:
    """The content policy of the page that holds the banner and the frame."""
    sites = f"*.{wildcard.suffix}"
    digest = b64encode(sha256(scripts.of_frame_page().encode()).digest()).decode()
    return (
        "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        f"script-src 'sha256-{digest}'; connect-src 'self' {sites} {wildcard.suffix}; "
        f"frame-src {sites} blob:; form-action 'self'; base-uri 'none'"
    )
