"""Uploads an object that must not exist yet.

S3 checks each request against its Content-MD5, and the bytes that were sent are checked against
the caller's SHA-256 before the object appears.
"""

import hashlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from archiver.errors import StoreError
from archiver.store.s3_client import S3Client, S3Refusal, content_md5

PART = 8 << 20
_MOST_PARTS = 10_000
_IN_FLIGHT = 3


def put(client: S3Client, key: str, data: bytes, metadata: dict[str, str], tag: str | None) -> bool:
    """Writes if the key's ETag is `tag` (None: if it is free). False may follow a lost reply."""
    condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    request = {"Key": key, "Body": data, "ContentMD5": content_md5(data), "Metadata": metadata}
    try:
        client.call("put_object", **request, **condition)
    except S3Refusal as refusal:
        if refusal.status == 412 or (tag and refusal.code == "NoSuchKey"):
            return False
        raise
    return True


def put_file(client: S3Client, key: str, path: Path, sha256: str) -> None:
    """Leaves a key that is taken as it is: the caller compares."""
    size = path.stat().st_size
    if size <= 2 * PART:
        data = path.read_bytes()
        _check(key, hashlib.sha256(data).hexdigest(), sha256)
        put(client, key, data, {"sha256": sha256}, None)
        return
    started = client.call("create_multipart_upload", Key=key, Metadata={"sha256": sha256})
    upload, completed = {"Key": key, "UploadId": started["UploadId"]}, False
    try:
        with path.open("rb") as file:
            parts, sent = _put_parts(client, upload, file, max(PART, size // _MOST_PARTS + 1))
        _check(key, sent, sha256)
        whole = {"MultipartUpload": {"Parts": parts}, "IfNoneMatch": "*"}
        client.call("complete_multipart_upload", **upload, **whole)
        completed = True
    except S3Refusal as refusal:
        if refusal.status != 412 and refusal.code != "NoSuchUpload":  # as after a lost reply
            raise
    finally:
        if not completed:
            with suppress(StoreError):  # the lifecycle rule gets what this cannot
                client.call_once("abort_multipart_upload", **upload)


def _check(key: str, found: str, sha256: str) -> None:
    if found != sha256:
        raise StoreError(f"{key} changed on its way to S3: check the disk")


def _put_parts(
    client: S3Client, upload: dict[str, str], file: IO[bytes], size: int
) -> tuple[list[Any], str]:
    def put_part(number: int, data: bytes) -> dict[str, Any]:
        part = {"PartNumber": number, "Body": data, "ContentMD5": content_md5(data)}
        return {"PartNumber": number, "ETag": client.call("upload_part", **upload, **part)["ETag"]}

    digest, parts = hashlib.sha256(), []
    flying: deque[Future[dict[str, Any]]] = deque()
    with ThreadPoolExecutor(_IN_FLIGHT) as pool:
        for number, data in enumerate(iter(lambda: file.read(size), b""), 1):
            digest.update(data)
            flying.append(pool.submit(put_part, number, data))
            if len(flying) == _IN_FLIGHT:
                parts.append(flying.popleft().result())
        return parts + [future.result() for future in flying], digest.hexdigest()
