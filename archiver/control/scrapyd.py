"""Sends a crawl that has begun to scrapyd nodes, each of which joins it."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

from archiver.config.settings import Settings
from archiver.errors import ArchiverError, UsageError
from archiver.frontier.admission import Admission
from archiver.web.urls import redact

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def check_nodes(settings: Settings, redis: Mapping[str, Any]) -> None:
    for node in settings.scrapyd:
        try:
            parts = urlsplit(node)
            host = parts.hostname if parts.port != 0 and parts.scheme in ("http", "https") else None
        except ValueError:
            host = None
        if host is None:
            raise UsageError(f"The scrapyd node {redact(node)!r} is not like http://host:6800")
        if host not in _THIS_MACHINE and not (redis or settings.redis):
            raise UsageError(f"A node on {host} can share the crawl only through --redis")


def _job_settings(settings: Settings, redis: Mapping[str, Any]) -> list[str]:
    archive = settings.archive
    given = {"ARCHIVE": archive if "://" in archive else Path(archive).expanduser().absolute()}
    url = settings.redis or redis.get("url")
    if not (url or redis):
        given["WORK"] = settings.work_folder.absolute()
    elif url and "@" not in url and "password" not in url:
        # scrapyd logs each job's settings, so a URL with a password must be set on the node.
        given["REDIS"] = url
    return [f"ARCHIVER_{name}={value}" for name, value in given.items()]


def _schedule(node: str, fields: dict[str, Any]) -> str:
    parts = urlsplit(node)
    request = Request(redact(node).rstrip("/") + "/schedule.json", urlencode(fields, True).encode())
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login).decode()}")
    try:
        with urlopen(request, timeout=60) as response:
            answer = json.load(response)
    except HTTPError as error:
        raise ArchiverError(f"it answered {error.code}") from None
    except (OSError, ValueError, HTTPException) as error:
        raise ArchiverError(str(getattr(error, "reason", error))) from None
    if not isinstance(answer, dict) or "jobid" not in answer:
        message = answer.get("message") if isinstance(answer, dict) else answer
        raise ArchiverError(f"{str(message).strip()} (was `scrapyd-deploy` run?)")
    return str(answer["jobid"])


def send(
    admission: Admission, redis: Mapping[str, Any], report: Callable[[dict[str, str]], None]
) -> None:
    """Tries every node, and then raises if any refused."""
    settings, record = admission.settings, admission.plan.record
    fields = {
        "project": settings.scrapyd_project,
        "spider": "archive_feed" if admission.plan.feed else "archive",
        "collection": record.collection,
        "crawl_id": record.id,
        "setting": _job_settings(settings, redis),
    }
    problems = []
    for node in settings.scrapyd:
        name = redact(node)
        try:
            jobs = [_schedule(node, fields) for _ in range(settings.workers)]
        except ArchiverError as error:
            problems.append(f"The node {name} did not take the crawl: {error}")
            continue
        for job in jobs:
            text = f"Crawl {record.id} is job {job} on {name}"
            report({"node": name, "job": job, "crawl": record.id, "text": text})
    if problems:
        raise ArchiverError("\n".join(problems))
