"""What AWS documents and moto lacks: checksums, certificates, endpoints, tiers and their prices."""

import base64
import hashlib
import io
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
import trustme
from botocore.awsrequest import AWSResponse
from botocore.httpsession import URLLib3Session
from urllib3 import HTTPResponse

from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from archiver.store.locate import open_store
from archiver.store.s3 import S3Store
from archiver.transfer.export.plan import make_plan
from tests.support.cli import ROOT, run
from tests.support.in_process import call, call_json
from tests.support.mixed import add_day
from tests.support.s3_faults import FaultyS3

GB = 1 << 30


def test_every_upload_has_the_checksum_that_object_lock_demands(s3, cloud):
    add_day(cloud, 0, {"a.test": 1})
    add_day(cloud, 0, {"b.test": 1})
    call("rearrange", "--all")
    puts = s3.requests("^PUT")
    assert any("checkpoint" in put["line"] for put in puts)
    for put in puts:
        assert {"Content-Md5", "X-Amz-Checksum-Sha256"} & set(put["headers"]), put["line"]
    (commit,) = s3.requests("^PUT web/catalog/_delta_log/0+[.]json")  # deltalake writes this
    digest = hashlib.sha256(cloud.store.read(cloud.catalog.log_key(0))).digest()
    assert commit["headers"]["X-Amz-Checksum-Sha256"] == base64.b64encode(digest).decode()


def test_checksums_can_be_left_out_for_a_store_that_rejects_them(s3, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    add_day(Archive.open(s3.location, create=True), 0, {"a.test": 1})
    assert not any("X-Amz-Checksum-Sha256" in put["headers"] for put in s3.requests("^PUT"))


@pytest.mark.parametrize("named_in", ["environment", "profile"])
def test_the_catalog_trusts_the_ca_bundle(s3, cloud, monkeypatch, named_in):
    add_day(cloud, 0, {"a.test": 1})
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("server.pem")
    others = [trustme.CA().cert_pem.bytes() for _ in range(2)]
    Path("bundle.pem").write_bytes(others[0] + authority.cert_pem.bytes() + others[1])
    Path("config").write_text("[default]\nca_bundle = bundle.pem\n")
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    with FaultyS3(s3.endpoint, certificate="server.pem") as secure:
        monkeypatch.setenv("AWS_ENDPOINT_URL", secure.endpoint)
        assert "name its authority in AWS_CA_BUNDLE" in call("ls", code=1).stderr
        env = {"AWS_CA_BUNDLE": "bundle.pem"}
        if named_in == "profile":
            env = {"AWS_CONFIG_FILE": "config"}
        assert "a.test" in run("ls", env=env).stdout
        monkeypatch.setenv("AWS_CA_BUNDLE", "absent.pem")
        assert "no CA bundle at absent.pem" in call("ls", code=2).stderr


@pytest.mark.parametrize(
    ("bucket", "flags", "endpoint"),
    [
        ("web", [], "web.s3.us-west-2"),
        ("web", ["FIPS"], "web.s3-fips.us-west-2"),
        ("web", ["DUALSTACK"], "web.s3.dualstack.us-west-2"),
        ("web", ["FIPS", "DUALSTACK"], "web.s3-fips.dualstack.us-west-2"),
        ("my.web", ["DUALSTACK"], "s3.dualstack.us-west-2"),
    ],
)
def test_the_catalog_is_sent_to_the_endpoint_that_boto3_uses(monkeypatch, bucket, flags, endpoint):
    def answer(session, request):
        """In place of the network: nothing is sent."""
        body = HTTPResponse(io.BytesIO(b"<ListBucketResult/>"), preload_content=False)
        return AWSResponse(request.url, 200, {"x-amz-bucket-region": "us-west-2"}, body)

    monkeypatch.setattr(URLLib3Session, "send", answer)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for flag in flags:
        monkeypatch.setenv(f"AWS_USE_{flag}_ENDPOINT", "true")
    options = open_store(f"s3://{bucket}/archive").table("catalog")[1]
    assert options["aws_endpoint_url"] == f"https://{endpoint}.amazonaws.com"
    assert options["aws_virtual_hosted_style_request"] == str("." not in bucket).lower()
    assert options["aws_region"] == "us-west-2"


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(("tier", "hours"), [("ARCHIVE_ACCESS", 12), ("DEEP_ARCHIVE_ACCESS", 48)])
def test_the_archive_tiers_are_planned_and_restored(s3, cloud, monkeypatch, tier, hours, listed):
    if listed:  # as for thousands of objects
        monkeypatch.setattr("archiver.store.survey._MANY", 0)
        monkeypatch.setattr("archiver.store.survey._WORTH_LISTING", 0)
    key = add_day(cloud, 0, {"a.test": 1})[0].object
    s3.archive_tier("web/raw/", tier)
    command = ("export", "-o", "out.warc.gz")
    plan = call_json(*command, "--dry-run")
    assert (plan["bytes_restored"], plan["hours"]) == (cloud.store.stat(key).size, hours)
    assert plan["cost"]["retrieval_usd"] == 0 < plan["cost"]["temporary_copy_usd"]
    assert call_json("verify", "--quick")["cold_objects"] == 1
    assert call_json("rearrange")["cold"] == 1
    call(*command, "--max-restore", "1", code=3)
    for _ in range(2):
        call(*command, code=4)
    (restore,) = s3.restores()
    assert "<Tier>Bulk</Tier>" in restore["body"] and "Days" not in restore["body"]
    s3.finish_restores()
    assert call_json(*command)["state"] == "written"


@pytest.mark.parametrize(("age", "days_billed"), [(0, 180), (33, 150), (200, 0)])
def test_a_cold_segment_is_priced_with_its_early_deletion(s3, cloud, monkeypatch, age, days_billed):
    size = cloud.store.stat(add_day(cloud, 0, {"a.test": 1})[0].object).size
    s3.freeze("web/raw/")
    real = S3Store.stat

    def older(store, key):
        info = real(store, key)
        return info and replace(info, modified=info.modified - timedelta(days=age))

    monkeypatch.setattr(S3Store, "stat", older)
    monthly = ((size + 32 * 1024) * 0.00099 + 8 * 1024 * 0.023) / GB
    cost = make_plan(cloud, Settings(), Query()).to_json()["cost"]
    assert cost["early_deletion_usd"] == pytest.approx(monthly * days_billed / 30)


def test_a_cold_pack_is_not_deleted_early(s3, cloud):
    add_day(cloud, 0, {"a.test": 1})
    call("rearrange", "--all")
    s3.freeze("web/packs/")
    plan = make_plan(cloud, Settings(), Query())
    assert plan.restores and plan.cost.early_deletion == 0


def test_lifecycle_says_when_small_objects_go_cold_too(s3, cloud):
    assert not call_json("lifecycle", "--apply")["moves_small_objects"]
    s3.set_least_size("varies_by_storage_class")
    assert "under 128 KB go cold too" in call("lifecycle").stderr
    assert not call_json("lifecycle", "--cold-class", "GLACIER_IR")["moves_small_objects"]


def test_lifecycle_warns_of_intelligent_tiering_for_the_catalog(s3, cloud):
    move = {"Days": 0, "StorageClass": "INTELLIGENT_TIERING"}
    rules = [{"ID": "all", "Status": "Enabled", "Filter": {"Prefix": ""}, "Transitions": [move]}]
    cloud.store.client.call(
        "put_bucket_lifecycle_configuration", LifecycleConfiguration={"Rules": rules}
    )
    assert "archive tiers on only for web/packs/" in call("lifecycle").stderr


def test_the_policy_in_the_manual_has_the_kms_actions():
    page = (ROOT / "docs/aws.md").read_text()
    assert '"Action": ["kms:GenerateDataKey", "kms:Decrypt"]' in page
