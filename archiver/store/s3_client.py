"""Calls one bucket through boto3, and turns what goes wrong into this product's errors.

What may pass is tried again, and then raised as an OutageError. Any other answer is a S3Refusal.
"""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from archiver.errors import OutageError, StoreError, UsageError
from archiver.store.retry import Backoff, may_pass, retry

_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 1},  # `retry` makes the others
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
_MAY_PASS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,
    ResponseParserError,
    HTTPError,
)
_FIRST_CONNECTIONS = 3  # an endpoint that takes none at all is more likely mistyped than down


class S3Refusal(StoreError):
    """S3 answered with an error that asking again would not change."""

    def __init__(self, message: str, code: str = "", status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class _NoConnectionError(OutageError):
    """The endpoint has no address, or nothing listens there."""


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


def _ca_bundle(core: Any) -> str | None:
    """The file of certificates that boto3 trusts, if the user named one."""
    named = core.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
    if named and not Path(named).exists():
        raise UsageError(f"The AWS configuration is wrong: there is no CA bundle at {named}")
    return named if named and Path(named).is_file() else None


class S3Client:
    def __init__(self, bucket: str, prefix: str) -> None:
        """Raises UsageError for what the user must mend, and StoreError for an outage."""
        self.bucket = bucket
        self._bucket_url = ""
        retry(self._connect)
        region = self._probe(prefix)
        if region not in (None, self._s3.meta.region_name):
            self._use_region(region)
            self._probe(prefix)  # for its address in that region
        for operation in ("DeleteObjects", "PutBucketLifecycleConfiguration"):
            self._s3.meta.events.register(f"before-sign.s3.{operation}", _add_md5)

    def _connect(self) -> None:
        with self.errors("open the bucket"):
            try:
                core = botocore.session.get_session()
                parsers = core.get_component("response_parser_factory")
                parsers.set_parser_defaults(timestamp_parser=_parse_time)
                self._session = boto3.Session(botocore_session=core)
                self._credentials = self._session.get_credentials()
                if self._credentials is None:
                    raise UsageError(
                        f"There are no AWS credentials for s3://{self.bucket}: set AWS_PROFILE, "
                        "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    )
                self._use_region(None)
                self._ca_bundle = _ca_bundle(core)
                self._checksums = core.get_config_variable("request_checksum_calculation")
            except _SET_UP_WRONG as error:
                raise UsageError(f"The AWS configuration is wrong: {error}") from None
            except exceptions.CredentialRetrievalError as error:  # its program was run already
                raise StoreError(
                    f"There are no credentials for s3://{self.bucket}: {error}"
                ) from None

    def _use_region(self, region: str | None) -> None:
        self._s3 = self._session.client("s3", region, config=_CONFIG)
        self._s3.meta.events.register("before-send.s3.ListObjectsV2", self._note_url)

    def _note_url(self, request: Any, **_: Any) -> None:
        self._bucket_url = request.url.partition("?")[0].rstrip("/")

    def _first_listing(self, prefix: str) -> Any:
        backoff, unconnected = Backoff(), 0
        while True:
            try:
                return self.call_once("list_objects_v2", Prefix=prefix, MaxKeys=1)
            except OutageError as error:
                if isinstance(error, _NoConnectionError):
                    unconnected += 1
                if unconnected == _FIRST_CONNECTIONS:
                    raise
                backoff.wait(error)

    def _probe(self, prefix: str) -> str | None:
        """The bucket's region, if it tells."""
        try:
            reply = self._first_listing(prefix)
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
        """Turns boto3's errors into OutageError, S3Refusal or a plain StoreError."""
        try:
            yield
        except exceptions.ClientError as error:
            problem = error.response.get("Error", {})
            code = problem.get("Code") or ""
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            said = f"{code or status}: {problem.get('Message') or 'no reason given'}"
            if may_pass(status, code):
                raise OutageError(f"s3://{self.bucket} failed to {doing} ({said})") from None
            raise S3Refusal(
                f"s3://{self.bucket} refused to {doing} ({said})", code, status
            ) from None
        except (exceptions.BotoCoreError, ResponseParserError, HTTPError) as error:
            message = f"s3://{self.bucket} failed to {doing} ({' '.join(str(error).split())})"
            if "CERTIFICATE_VERIFY_FAILED" in message:
                raise StoreError(f"{message}: name its authority in AWS_CA_BUNDLE") from None
            if isinstance(error, exceptions.EndpointConnectionError):
                raise _NoConnectionError(message) from None
            if isinstance(error, _MAY_PASS):
                raise OutageError(message) from None
            raise StoreError(message) from None

    def call_once(self, operation: str, **parameters: Any) -> Any:
        """One request, for a caller that has its own `Backoff`."""
        doing = f"{operation.removesuffix('_v2').replace('_', ' ')} {parameters.get('Key', '')}"
        with self.errors(doing.strip()):
            return getattr(self._s3, operation)(Bucket=self.bucket, **parameters)

    def call(self, operation: str, **parameters: Any) -> Any:
        """Calls a method of boto3's client on this bucket, and waits out failures that pass."""
        return retry(lambda: self.call_once(operation, **parameters))

    def delta_options(self) -> dict[str, str]:
        """What makes deltalake reach the bucket as boto3 does: by its own rules it would find
        other credentials, addresses and certificates.

        These change when boto3 refreshes the credentials, and a table is then opened anew.
        """
        with self.errors("refresh its credentials"):
            keys = self._credentials.get_frozen_credentials()
        region = self._s3.meta.region_name
        options = {
            "aws_access_key_id": keys.access_key,
            "aws_secret_access_key": keys.secret_key,
            "aws_region": "us-east-1" if region == "aws-global" else region,
            "conditional_put": "etag",
            "connect_timeout": "5s",
            # One bad reply must not fail a scan of thousands of requests. These waits are short
            # because deltalake can hold the GIL through them, and `retry` makes the long ones.
            "max_retries": "5",
            "backoff_config.init_backoff": "10ms",
            "backoff_config.max_backoff": "100ms",
            "retry_timeout": "30s",
        }
        # A bucket's name is in the path or in the host. FIPS endpoints take it only in the host.
        endpoint = self._bucket_url.removesuffix(f"/{self.bucket}")
        options["aws_endpoint_url"] = endpoint
        options["aws_virtual_hosted_style_request"] = str(endpoint == self._bucket_url).lower()
        options["aws_allow_http"] = str(endpoint.startswith("http:")).lower()
        if keys.token:
            options["aws_session_token"] = keys.token
        if self._ca_bundle:
            options["certificate_path"] = self._ca_bundle
        # Object Lock refuses a PUT with no checksum, and this is the only one that deltalake has.
        if self._checksums != "when_required":
            options["aws_checksum_algorithm"] = "sha256"
        return options
