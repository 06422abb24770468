"""Chromium's command line."""

from archiver.render.certificate import Certificate
from archiver.render.screen import HEIGHT, WIDTH

# Chromium heeds only the last --disable-features, so all of them are in one list.
_FEATURES_OFF = (
    # Calls home, and requests that no page made
    "AutofillServerCommunication",
    "CertificateTransparencyComponentUpdater",
    "DialMediaRouteProvider",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Prerender2",
    "Translate",
    "WebRtcHideLocalIpsWithMdns",
    # A URL is asked for as it was written, and the proxy's network decides whether it may be.
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LocalNetworkAccessChecks",
)
# These cost a process or a frame's set-up for each page, or keep pages that are done with.
_COSTLY_FEATURES = (
    "AudioServiceOutOfProcess",
    "BackForwardCache",
    "IsolateSandboxedIframes",
    "PaintHolding",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
)
_PAGE_SETTINGS = (
    "lazyLoadEnabled=false",
    "forceMainWorldInitialization=true",  # or our scripts would not run in a page that has none
    # There is a mouse, so a page loads what it would on a desktop.
    *("primaryHoverType=2", "availableHoverTypes=2"),
    *("primaryPointerType=4", "availablePointerTypes=4"),
)

LOOPBACK_TOO = "<-loopback>"  # as a bypass list: without it, loopback addresses skip the proxy


def proxy_flags(
    server: str, certificate: Certificate, features_off: tuple[str, ...] = ()
) -> list[str]:
    """Flags that leave a browser no way out but the proxy at `server`."""
    return [
        f"--proxy-server={server}",
        f"--proxy-bypass-list={LOOPBACK_TOO}",
        certificate.browser_flag,
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        # The headless shell reads the first of these, and full Chromium the second.
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-breakpad",
        "--disable-component-update",
        "--disable-default-apps",
        "--disable-domain-reliability",
        "--disable-sync",
        "--no-default-browser-check",
        "--no-first-run",
        "--no-pings",
        "--password-store=basic",
        "--use-mock-keychain",
        f"--disable-features={','.join(_FEATURES_OFF + features_off)}",
    ]


def rendering_flags(certificate: Certificate, user_agent: str | None) -> list[str]:
    """Flags for a browser that renders. Each of its contexts is given a proxy of its own."""
    return [
        # What the browser asks for by itself goes to a proxy whose name it cannot resolve.
        *proxy_flags("http://nowhere.invalid", certificate, _COSTLY_FEATURES),
        "--headless",
        "--no-startup-window",
        f"--window-size={WIDTH},{HEIGHT}",
        "--hide-scrollbars",
        "--mute-audio",
        "--deny-permission-prompts",
        "--disable-gpu",
        "--disable-extensions",
        "--disable-dev-shm-usage",  # a container's /dev/shm has 64 MB
        "--disable-smooth-scrolling",
        "--disable-background-timer-throttling",
        "--disable-backgrounding-occluded-windows",
        "--disable-renderer-backgrounding",
        # A context holds one site's pages and has its own process, which their frames may share.
        "--disable-site-isolation-trials",
        "--enable-features=NetworkServiceInProcess2",
        f"--blink-settings={','.join(_PAGE_SETTINGS)}",
        # With these a page could go on sending after it has been left.
        "--disable-blink-features=FetchLaterAPI,SharedWorkerExtendedLifetime",
        "--js-flags=--max-old-space-size=512",
        *([f"--user-agent={user_agent}"] if user_agent else []),
    ]
