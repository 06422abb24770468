import errno
import ipaddress
import logging
import socket
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.config.settings import DECLARED, parse_value
from archiver.config.values import nearest
from archiver.errors import UsageError

if TYPE_CHECKING:
    from archiver.archive.core import Archive
    from archiver.server.admin.context import Admin


def _check_collections(archive: "Archive", context: Context) -> None:
    """A mistyped name would publish nothing, in silence."""
    from archiver.archive.crawls import list_crawls

    if "serve_collections" in context.configuration.given | context.configuration.shared:
        if not context.settings.serve_collections:  # as from an unset variable of the shell
            raise UsageError("serve_collections is empty: name some, or leave it out to show all")
        known = {*context.configuration.collections, *archive.catalog.collections()}
        for name in context.settings.serve_collections:
            if name not in known and not list_crawls(archive.store, 1, [name]):
                hint = nearest(name, sorted(known)) or ": `archiver status` lists them"
                raise UsageError(f"There is no collection {name!r}{hint}")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is in use: choose another with --port") from None
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(f"Cannot listen on {host}, port {port}: {cause}") from None


def _controls(context: Context, *, on_loopback: bool) -> "Admin":
    from archiver.server.admin.context import Admin

    settings = context.settings
    # With another name it is behind a proxy, and so within the reach of other machines.
    names = (name.partition(":")[0] for name in settings.serve_names)
    is_proxied = settings.replay_domain or any(n.split(".")[-1] != "localhost" for n in names)
    return Admin(context.configuration, is_local=on_loopback and not is_proxied)


def _announce(context: Context, url: str, location: str, controls: "Admin | None") -> None:
    """A token that the operator has chosen is not printed, since it outlasts this output."""
    facts, is_chosen = {"url": url, "archive": location}, context.settings.admin_token
    if controls:
        query = "" if is_chosen else f"?token={controls.access.token}"
        facts["admin_url"] = f"{url}admin{query}"
    if context.settings.json:
        say_json(facts)
        return
    say(f"Serving {location} at {url}")
    if controls:
        how = "sign in with your token at" if is_chosen else "open this secret address:"
        say(f"To manage it, {how} {facts['admin_url']}")


def command(
    context: Context,
    host: Annotated[
        str | None, option("Listen on this address (127.0.0.1).", "ADDRESS", "--host")
    ] = None,
    port: Annotated[str | None, option("Listen on this port (8080).", "N")] = None,
    names: Annotated[
        list[str] | None, option("Answer to this host name too. Repeatable.", "NAME", "--name")
    ] = None,
    collections: Annotated[
        list[str] | None, option("Show only this collection. Repeatable.", "NAME", "--collection")
    ] = None,
    replay_scripts: Annotated[
        bool | None,
        option(
            "Run pages' scripts even where they can reach the live web, or never.",
            None,
            "--scripts/--no-scripts",
        ),
    ] = None,
    replay_domain: Annotated[
        str | None, option("Replay each site at a subdomain of this one.", "DOMAIN")
    ] = None,
    admin: Annotated[
        bool, option("Add controls, for whoever has the printed address.", None, "--admin")
    ] = False,
) -> None:
    """Without --admin it only reads, and never starts a restore. Stop it with Ctrl-C."""
    for key, value, label in (
        ("serve_host", host, "--host"),
        ("serve_port", port, "--port"),
        ("serve_names", names or None, "--name"),
        ("serve_collections", collections or None, "--collection"),
    ):
        if value is not None:
            context.configuration.given[key] = parse_value(DECLARED[key], value, label)
    import uvicorn

    from archiver.server.app import make_app

    settings, archive = context.settings, context.archive(create=admin)
    _check_collections(archive, context)
    logging.basicConfig(format="%(message)s")
    with _listen(settings.serve_host.strip("[]"), settings.serve_port) as listener:
        address, number = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        controls = _controls(context, on_loopback=address.is_loopback) if admin else None
        app = make_app(archive, context.configuration, controls)
        if not address.is_loopback:
            login = "Reading needs no login" if admin else "There is no login"
            note(f"{login}: whoever can reach this port can read all that it shows.")
            if admin:
                note("Without a proxy with TLS, the token crosses the network in the clear.")
            if app.state.wildcards and not (settings.replay_scripts or settings.replay_domain):
                note("Readers on other machines get pages without scripts: see --replay-domain.")
        host = f"[{address}]" if address.version == 6 else str(address)
        url = f"http://{'localhost' if address.is_unspecified else host}:{number}/"
        _announce(context, url, archive.store.location, controls)
        sys.stdout.flush()
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
