"""Calls one bucket through boto3, and turns what goes wrong into this product's errors.

Retries are few and short: a caller that can wait, such as a crawl, tries again by itself.
"""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from archiver.errors import StoreError, UsageError

ATTEMPTS = 3
_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
    connect_timeout=5,
    read_timeout=60,
    max_pool_connections=32,
    tcp_keepalive=True,
    # Some compatible stores reject boto3's own checksums, and all of them check Content-MD5.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_SET_UP_WRONG = (
    exceptions.ProfileNotFound,
    exceptions.ConfigParseError,
    exceptions.PartialCredentialsError,
    exceptions.InvalidRegionError,
    exceptions.TokenRetrievalError,
    exceptions.SSOError,
    ValueError,  # a malformed endpoint
)


class S3Refusal(StoreError):
    """S3 answered with an error."""

    def __init__(self, message: str, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


def content_md5(data: bytes) -> str:
    """The value of a `Content-MD5` header for these bytes."""
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _parse_time(text: Any) -> Any:
    """botocore's own parser takes most of the time of a listing."""
    if isinstance(text, str) and text.endswith("Z"):
        return datetime.fromisoformat(text)
    return parse_timestamp(text)


def _add_md5(request: Any, **_: Any) -> None:
    if "Content-MD5" not in request.headers:
        request.headers["Content-MD5"] = content_md5(request.body)


class S3Client:
    def __init__(self, bucket: str, prefix: str) -> None:
        """Raises UsageError for what the user must mend, and StoreError for an outage."""
        self.bucket = bucket
        with self.errors("open the bucket"):
            try:
                core = botocore.session.get_session()
                parsers = core.get_component("response_parser_factory")
                parsers.set_parser_defaults(timestamp_parser=_parse_time)
                session = boto3.Session(botocore_session=core)
                self._credentials = session.get_credentials()
                if self._credentials is None:
                    raise UsageError(
                        f"There are no AWS credentials for s3://{bucket}: set AWS_PROFILE, or "
                        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    )
                self._s3 = session.client("s3", config=_CONFIG)
            except _SET_UP_WRONG as error:
                raise UsageError(f"The AWS configuration is wrong: {error}") from None
        self._region = self._probe(prefix) or self._s3.meta.region_name
        if self._region != self._s3.meta.region_name:
            self._s3 = session.client("s3", self._region, config=_CONFIG)
        for operation in ("DeleteObjects", "PutBucketLifecycleConfiguration"):
            self._s3.meta.events.register(f"before-sign.s3.{operation}", _add_md5)

    def _probe(self, prefix: str) -> str | None:
        """The bucket's region, if it tells."""
        try:
            reply = self.call("list_objects_v2", Prefix=prefix, MaxKeys=1)
        except S3Refusal as refusal:
            if refusal.code == "NoSuchBucket":
                raise UsageError(
                    f"There is no bucket {self.bucket} at {self._s3.meta.endpoint_url}: check "
                    "its name, or create it"
                ) from None
            if refusal.status in (301, 400, 401, 403, 404):
                raise UsageError(f"{refusal}: check the credentials and their policy") from None
            raise
        region: str | None = reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        return region

    @contextmanager
    def errors(self, doing: str) -> Iterator[None]:
        """Turns boto3's failures into errors of ours that say what was being done."""
        try:
            yield
        except exceptions.ClientError as error:
            problem = error.response.get("Error", {})
            code = problem.get("Code") or ""
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            said = f"{code or status}: {problem.get('Message') or 'no reason given'}"
            raise S3Refusal(
                f"s3://{self.bucket} refused to {doing} ({said})", code, status
            ) from None
        except (exceptions.BotoCoreError, ResponseParserError, HTTPError) as error:
            cause = " ".join(str(error).split())
            raise StoreError(f"s3://{self.bucket} failed to {doing} ({cause})") from None

    def call(self, operation: str, **parameters: Any) -> Any:
        """Runs one of boto3's operations on the bucket, and gives its reply."""
        doing = f"{operation.removesuffix('_v2').replace('_', ' ')} {parameters.get('Key', '')}"
        with self.errors(doing.strip()):
            return getattr(self._s3, operation)(Bucket=self.bucket, **parameters)

    def delta_options(self) -> dict[str, str]:
        """deltalake would look for credentials by other rules, and never refresh ours. These
        change when boto3 refreshes them, and a table is then opened anew."""
        with self.errors("refresh its credentials"):
            keys = self._credentials.get_frozen_credentials()
        options = {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_region": "us-east-1" if self._region == "aws-global" else self._region,
            "conditional_put": "etag",
            "max_retries": str(ATTEMPTS - 1),
            "retry_timeout": "30s",
            "connect_timeout": "5s",
        }
        if keys.token:
            options["aws_session_token"] = keys.token
        endpoint = self._s3.meta.endpoint_url
        if not endpoint.endswith(".amazonaws.com") or "vpce" in endpoint:
            options["aws_endpoint_url"] = endpoint
            options["aws_allow_http"] = str(endpoint.startswith("http:")).lower()
        return options
