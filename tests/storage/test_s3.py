"""What only S3 does: errors, lost replies, leases, credentials and lifecycle rules."""

import hashlib
import json
import random
import time
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.errors import ColdError, StoreError
from archiver.store import s3_lock
from archiver.store.base import BusyError
from archiver.store.documents import update_document
from tests.support.cli import wait_for
from tests.support.in_process import call, call_json
from tests.support.mixed import add_day
from tests.support.ports import free_port

pytestmark = pytest.mark.usefixtures("quick_retries")
LARGE = random.Random(1).randbytes(17 << 20)


def upload(store, data):
    Path("file").write_bytes(data)
    store.put_file("raw/a", Path("file"), hashlib.sha256(data).hexdigest())


@pytest.mark.parametrize("how", ["503 SlowDown", "lost", "409 ConditionalRequestConflict"])
def test_a_passing_fault_is_retried(s3, cloud, how):
    s3.fail("^PUT web/raw/a", how, 2)
    upload(cloud.store, b"data")
    assert cloud.store.read("raw/a") == b"data"
    s3.fail("^PUT web/count", how)
    assert update_document(cloud.store, "count", lambda count: (count or 0) + 1) == 1


@pytest.mark.parametrize("step", ["partNumber=2", r"^POST .*\?uploadId"])
@pytest.mark.parametrize("how", ["503 SlowDown", "lost"])
def test_a_multipart_upload_survives_faults(s3, cloud, step, how):
    s3.fail(step, how)
    upload(cloud.store, LARGE)
    assert cloud.store.read("raw/a") == LARGE
    assert all("Content-Md5" in part["headers"] for part in s3.requests("partNumber"))


def test_a_failed_upload_is_aborted(s3, cloud):
    s3.fail("partNumber=2", "503 SlowDown", 99)
    with pytest.raises(StoreError, match="SlowDown"):
        upload(cloud.store, LARGE)
    assert cloud.store.stat("raw/a") is None
    assert not cloud.store.client.call("list_multipart_uploads").get("Uploads")


def test_an_outage_is_a_store_error_everywhere(s3, cloud):
    rows, store = add_day(cloud, 0, {"a.test": 1}), cloud.store
    s3.fail("", "503 SlowDown", 999)
    for attempt in (
        lambda: Archive.open(s3.location),
        lambda: store.read("a"),
        lambda: store.stat("a"),
        lambda: store.put_bytes("a", b""),
        lambda: store.delete(["a"]),
        lambda: [*store.list("raw/")],
        lambda: [*cloud.catalog.rows()],
        lambda: cloud.catalog.append(rows),
    ):
        with pytest.raises(StoreError):
            attempt()
    s3.heal()
    assert [*cloud.catalog.rows()] == rows


def test_an_unreachable_endpoint_is_a_store_error(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(StoreError, match="Could not connect"):
        Archive.open("s3://bucket/web")


def test_a_lost_reply_to_a_catalog_commit_adds_no_rows_twice(s3, cloud):
    rows = add_day(cloud, 0, {"a.test": 1})
    s3.fail("^PUT web/catalog/_delta_log/.*json", "lost")
    rows += add_day(cloud, 1, {"a.test": 2})
    assert [*cloud.catalog.rows('true ORDER BY "time"')] == rows


def test_a_download_that_breaks_off_carries_on(s3, cloud):
    cloud.store.put_bytes("a", LARGE[: 5 << 20])
    s3.fail("^GET web/a\\?", "cut", 2)
    assert cloud.store.read("a", 100) == LARGE[100 : 5 << 20]
    assert len({get["headers"]["Range"] for get in s3.requests("^GET web/a\\?")}) == 3


def test_a_partly_failed_delete_is_retried_and_then_reported(s3, cloud):
    store = cloud.store
    for key in "abcd":
        store.put_bytes(f"raw/{key}", b"")
    s3.fail(r"\?delete", "undeleted")
    store.delete(["raw/a", "raw/b"])
    s3.fail(r"\?delete", "undeleted", 99)
    with pytest.raises(StoreError, match="did not delete web/raw/c"):
        store.delete(["raw/c", "raw/d"])
    assert [info.key for info in store.list("raw/")] == ["raw/c"]


def test_a_403_means_missing_only_if_the_listing_agrees(s3, cloud):
    cloud.store.put_bytes("raw/there", b"")
    s3.fail("^HEAD", "403 AccessDenied", 2)
    assert cloud.store.stat("raw/gone") is None
    with pytest.raises(StoreError):
        cloud.store.stat("raw/there")


def test_a_cold_object_cannot_be_read(s3, cloud):
    cloud.store.put_bytes("packs/a", b"data")
    s3.freeze("web/packs/")
    assert not cloud.store.stat("packs/a").readable
    assert [info.storage_class for info in cloud.store.list("packs/")] == ["DEEP_ARCHIVE"]
    with pytest.raises(ColdError):
        cloud.store.read("packs/a", 0, 2)


def test_a_lease_is_renewed_while_it_is_held(cloud, monkeypatch):
    monkeypatch.setattr(s3_lock, "LEASE_SECONDS", 0.3)
    with cloud.store.lock("job"):
        first = cloud.store.load("locks/job")
        wait_for(lambda: cloud.store.load("locks/job") != first)


def test_another_machine_keeps_its_lease_until_it_runs_out(cloud):
    def lease(seconds):
        holder = {"token": "f" * 32, "seconds": seconds, "host": "far", "pid": 7}
        update_document(cloud.store, "locks/job", lambda _: holder)

    with cloud.store.lock("job") as confirm:
        lease(3600)
        with pytest.raises(StoreError, match="another process took it"):
            confirm()
    with pytest.raises(BusyError, match="process 7 on far"), cloud.store.lock("job"):
        pass
    lease(0.001)
    wait_for(lambda: cloud.store.load_aged("locks/job")[2] > 0)
    with cloud.store.lock("job"):
        pass


def test_the_catalog_uses_the_credentials_that_boto3_refreshes(s3, monkeypatch):
    def issue(key):
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 300))
        keys = {"AccessKeyId": key, "SecretAccessKey": "s", "SessionToken": "t"}
        Path("keys.json").write_text(json.dumps({"Version": 1, "Expiration": soon, **keys}))

    issue("FIRST")
    Path("config").write_text("[default]\ncredential_process = cat keys.json\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    archive = Archive.open(s3.location, create=True)
    add_day(archive, 0, {"a.test": 1})
    issue("SECOND")
    add_day(archive, 1, {"a.test": 1})
    signers = [put["headers"]["Authorization"] for put in s3.requests("^PUT web/catalog/day")]
    assert ["=FIRST/" in signers[0], "=SECOND/" in signers[1]] == [True, True]


@pytest.mark.parametrize(
    ("location", "env", "cause"),
    [
        ("s3://no-such-bucket/web", {}, "There is no bucket no-such-bucket"),
        ("s3:///web", {}, "is not s3://bucket/prefix"),
        ("s3:/bucket", {}, "neither a folder nor"),
        (None, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no AWS credentials"),
        (None, {"AWS_PROFILE": "absent"}, "absent"),
        (None, {}, "There is no archive"),
    ],
)
def test_a_wrong_set_up_gets_one_sentence(s3, monkeypatch, location, env, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert cause in call("ls", "--archive", location or s3.location, code=2).stderr


def test_refused_credentials_are_bad_usage(s3):
    s3.fail("", "403 InvalidAccessKeyId")
    assert "check the credentials" in call("ls", code=2).stderr


def test_lifecycle_installs_its_rules_and_keeps_the_others(s3, cloud):
    client = cloud.store.client

    def rules():
        return client.call("get_bucket_lifecycle_configuration")["Rules"]

    def moves():
        found = ((rule["Filter"], rule.get("Transitions")) for rule in rules())
        return {where["Prefix"]: [*move[0].values()] for where, move in found if move}

    theirs = [
        {"ID": name, "Status": "Enabled", "Filter": {"Prefix": name}, "Expiration": {"Days": 9}}
        for name in ("logs/", "we")
    ]
    client.call("put_bucket_lifecycle_configuration", LifecycleConfiguration={"Rules": theirs})
    shown = call("lifecycle")
    assert "web/packs/ moves to DEEP_ARCHIVE after 3 days" in shown.stdout
    assert "fresh revisits of cold originals" in shown.stderr
    assert "'we' deletes objects" in shown.stderr and "logs/" not in shown.stderr
    assert rules() == theirs

    call("lifecycle", "--apply", "--raw", "--cold-days", "9", "--cold-class", "glacier")
    assert moves() == {"web/packs/": [9, "GLACIER"], "web/raw/": [9, "GLACIER"]}
    neighbour = Archive.open(f"s3://{s3.bucket}/web2", create=True)
    call("lifecycle", "--apply", "--archive", neighbour.store.location)
    assert "no longer: web/raw/" in call("lifecycle", "--apply").stdout
    assert moves() == {"web/packs/": [3, "DEEP_ARCHIVE"], "web2/packs/": [3, "DEEP_ARCHIVE"]}
    assert rules()[:2] == theirs
    assert sum("AbortIncompleteMultipartUpload" in rule for rule in rules()) == 2
    assert call_json("lifecycle")["installed"]


def test_lifecycle_never_writes_over_rules_that_it_could_not_read(s3, cloud):
    s3.fail(r"^GET \?lifecycle", "403 AccessDenied")
    call("lifecycle", "--apply", code=1)
    assert not s3.requests(r"^PUT \?lifecycle")


def test_a_folder_has_no_lifecycle(archive):
    assert "is a folder" in call("lifecycle", code=2).stderr
