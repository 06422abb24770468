"""Objects in S3, or in any compatible store that honours conditional writes."""

import hashlib
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from archiver.errors import ColdError, MissingError, OutageError, StoreError, UsageError
from archiver.store import s3_lock, s3_upload
from archiver.store.base import ExistsError, ObjectInfo, Store
from archiver.store.retry import Backoff, may_pass, retry
from archiver.store.s3_client import S3Client, S3Refusal

_PIECE = 1 << 20
_LOCATION = re.compile(r"s3://([A-Za-z0-9][\w.-]{2,254})((?:/[\w.=+@-]+)*)/*", re.A)


class S3Store(Store):
    billed = True
    remote = True

    def __init__(self, location: str) -> None:
        match = _LOCATION.fullmatch(location)
        if match is None or {".", ".."}.intersection(location.split("/")):
            raise UsageError(
                f"The archive {location!r} is not s3://bucket/prefix, written in letters, digits "
                "and the signs . _ - = + @"
            )
        self.location = location.rstrip("/")
        self.prefix = f"{match[2]}/"[1:]
        self.client = S3Client(match[1], self.prefix)

    def _key(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/"):
            raise StoreError(f"The key {key!r} points outside the archive")
        return self.prefix + key

    def _ask(self, operation: str, key: str, **parameters: Any) -> Any:
        """The reply to a GET or HEAD, or None if there is no such object."""
        try:
            return self.client.call(operation, Key=self._key(key), **parameters)
        except S3Refusal as refusal:
            if refusal.code == "InvalidObjectState":
                raise ColdError(f"{key} is in cold storage") from None
            if refusal.status == 404 and refusal.code != "NoSuchBucket":
                return None
            # Where listing is allowed only below a prefix, a missing key is a 403.
            if refusal.status == 403:
                listed = self.client.call("list_objects_v2", Prefix=self._key(key), MaxKeys=1)
                if all(entry["Key"] != self._key(key) for entry in listed.get("Contents", [])):
                    return None
            raise

    def _holds(self, key: str, size: int, sha256: str) -> bool:
        """Whether the object is there. Raises ExistsError if another is."""
        head = self._ask("head_object", key)
        if head is None:
            return False
        found = _metadata(head, "sha256")
        if found is None and head["ContentLength"] == size:  # copied here by another tool
            digest = hashlib.sha256()
            for piece in self.stream(key):
                digest.update(piece)
            found = digest.hexdigest()
        if (head["ContentLength"], found) != (size, sha256):
            raise ExistsError(f"{key} already exists with other content")
        return True

    def put_file(self, key: str, path: Path, sha256: str) -> None:
        size = path.stat().st_size
        if not self._holds(key, size, sha256):
            s3_upload.put_file(self.client, self._key(key), path, sha256)
            if not self._holds(key, size, sha256):
                raise OutageError(f"{key} did not arrive in {self.location}")

    def put_bytes(self, key: str, data: bytes) -> None:
        sha256 = hashlib.sha256(data).hexdigest()
        written = s3_upload.put(self.client, self._key(key), data, {"sha256": sha256}, None)
        if not written and not self._holds(key, len(data), sha256):
            raise OutageError(f"{key} did not arrive in {self.location}")

    def stream(self, key: str, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
        end = None if length is None else offset + length
        same: dict[str, str] = {}
        backoff = Backoff()
        while end is None or offset < end:
            span = f"bytes={offset}-{'' if end is None else end - 1}"
            try:
                reply = self._ask(
                    "get_object", key, **same, **{"Range": span} if end or offset else {}
                )
            except S3Refusal as refusal:
                if refusal.status == 416:
                    return
                raise
            if reply is None:
                raise MissingError(f"{key} is missing from {self.location}")
            try:
                with self.client.errors(f"send {key}"), closing(reply["Body"]) as body:
                    for piece in body.iter_chunks(_PIECE):
                        offset, backoff = offset + len(piece), Backoff()
                        yield piece
                return
            except OutageError as error:  # the body broke off
                same = {"IfMatch": reply["ETag"]}
                backoff.wait(error)

    def stat(self, key: str) -> ObjectInfo | None:
        head = self._ask("head_object", key)
        if head is None:
            return None
        said = head.get("Restore", "")
        until = re.search('expiry-date="([^"]+)"', said)
        return ObjectInfo(
            key,
            head["ContentLength"],
            head["LastModified"],
            head.get("StorageClass", "STANDARD"),
            _restore('ongoing-request="true"' in said, until and parsedate_to_datetime(until[1])),
            head.get("ArchiveStatus"),
        )

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        request = {"Prefix": self._key(prefix), "OptionalObjectAttributes": ["RestoreStatus"]}
        while True:
            page = self.client.call("list_objects_v2", **request)
            for entry in page.get("Contents", []):
                key = entry["Key"].removeprefix(self.prefix)
                # As in a folder, names with a dot are hidden. Consoles make keys for folders.
                if key.endswith("/") or "/." in "/" + key.removeprefix(prefix):
                    continue
                status = entry.get("RestoreStatus", {})
                yield ObjectInfo(
                    key,
                    entry["Size"],
                    entry["LastModified"],
                    entry.get("StorageClass", "STANDARD"),
                    _restore(status.get("IsRestoreInProgress"), status.get("RestoreExpiryDate")),
                )
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def delete(self, keys: Iterable[str]) -> None:
        names = map(self._key, keys)
        while batch := [*islice(names, 1000)]:
            retry(partial(self._delete_batch, set(batch)))

    def _delete_batch(self, names: set[str]) -> None:
        """Leaves in `names` those that failed. S3 reports them inside a 200."""
        request = {"Objects": [{"Key": name} for name in sorted(names)], "Quiet": True}
        errors = self.client.call_once("delete_objects", Delete=request).get("Errors", [])
        codes = {e["Key"]: e.get("Code", "") for e in errors if e.get("Code") != "NoSuchKey"}
        names.intersection_update(codes)
        if not names:
            return
        first = min(names)
        message = f"s3://{self.client.bucket} did not delete {first} ({codes[first]})"
        if len(names) > 1:
            message += f" and {len(names) - 1} more"
        if any(may_pass(200, code) for code in codes.values()):
            raise OutageError(message)
        raise StoreError(message)

    def load_aged(self, key: str) -> tuple[bytes, str, float] | None:
        """As `load`, with the seconds since the write by S3's own clock."""
        return retry(partial(self._load_aged, key))

    def _load_aged(self, key: str) -> tuple[bytes, str, float] | None:
        reply = self._ask("get_object", key)
        if reply is None:
            return None
        with self.client.errors(f"send {key}"), closing(reply["Body"]) as body:
            data = body.read()
        present = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
        return data, reply["ETag"], (present - reply["LastModified"]).total_seconds()

    def load(self, key: str) -> tuple[bytes, str] | None:
        found = self.load_aged(key)
        return found and found[:2]

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        token = uuid.uuid4().hex
        if s3_upload.put(self.client, self._key(key), data, {"write": token}, tag):
            return True
        # After a lost reply, the retry fails against the first try.
        head = self._ask("head_object", key)
        return head is not None and _metadata(head, "write") == token

    def lock(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        return s3_lock.hold(self, name)

    def sweep(self, prefix: str, before: datetime | None = None) -> None:
        """Unfinished multipart uploads are left to the rule that `lifecycle` installs."""

    def table(self, name: str) -> tuple[str, dict[str, str]]:
        return f"{self.location}/{name}", self.client.delta_options()

    def sync_table(self, name: str, only: Iterable[str] | None = None) -> None:
        """What S3 has acknowledged is durable."""


def _metadata(head: Any, name: str) -> str | None:
    return next((v for k, v in head.get("Metadata", {}).items() if k.lower() == name), None)


def _restore(pending: bool | None, until: datetime | None) -> Literal["pending", "ready"] | None:
    if pending:
        return "pending"
    return "ready" if until and until.timestamp() > time.time() else None
