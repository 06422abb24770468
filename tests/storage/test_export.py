"""What an export holds, what it is said to cost, and that no restore gets past the guard."""

import json
import math
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from warcio.archiveiterator import ArchiveIterator

import archiver
from archiver.archive import ledger
from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from archiver.catalog.captures import Query
from archiver.catalog.swap import replace_days
from archiver.config.settings import Settings
from archiver.errors import BudgetError, ColdError, DamageError, StoreError, UsageError
from archiver.store.documents import read_document, update_document
from archiver.store.prices import load_prices
from archiver.transfer.export.guard import Approved, Spent, approve
from archiver.transfer.export.job import export
from archiver.transfer.export.plan import make_plan
from archiver.transfer.export.restore import request_restores
from archiver.upkeep.rearrange import upkeep
from archiver.upkeep.rearrange.job import rearrange
from archiver.warc.reader import read_records
from tests.support.archives import Page, add_segment
from tests.support.cli import finish, get, run, start, wait_for
from tests.support.in_process import call, call_json
from tests.support.killing_at import killed_at
from tests.support.mixed import START, add_day, contents, fill, keys, small_sizes

OUT = Path("out.warc.gz")
BIG = Query(domain="big.test")
GB = 1 << 30


def exported():
    """The reader insists on one record a gzip member."""
    info, *records = read_records([OUT.read_bytes()], OUT.name)
    assert info.type == "warcinfo"
    return records


def spent(archive):
    return sum((read_document(archive.store, ledger.KEY) or {"months": {}})["months"].values())


def waits(archive, query=BIG, **settings):
    with pytest.raises(ColdError, match="Waiting for the restore"):
        export(archive, Settings(**settings), query, OUT)


@pytest.fixture
def cold(s3, cloud):
    """Two segments, both in Deep Archive."""
    for day in range(2):
        add_day(cloud, day, {"big.test": 2, "other.test": 1})
    s3.freeze("web/raw/")
    return cloud


@pytest.mark.parametrize("layout", ["segments", "packs", "dense"])
def test_an_export_stands_alone(archive, layout):
    fill(archive)
    before = contents(archive)
    if layout != "segments":
        rearrange(archive, small_sizes(dense=layout == "dense", grace=0), flush=True)
    result = call_json("export", "--from", "2026-01-13", "-o", OUT)
    assert (result["captures"], result["originals"], result["cost_usd"]) == (4, 2, 0)
    records = exported()
    mains = [record for record in records if record.id in before]
    assert [record.type for record in mains] == ["response"] * 2 + ["revisit"] * 2
    assert {r.fields["warc-refers-to"] for r in mains[2:]} == {r.id for r in mains[:2]}
    stored = [record for main in mains for record in before[main.id][1]]
    assert [b"".join(record.serialized()) for record in records] == stored
    run("check", OUT, program="warcio")
    with OUT.open("rb") as file:
        assert sum(1 for _ in ArchiveIterator(file)) == len(stored) + 1
    assert not [*Path().glob(".export-*")]


def test_filters_and_the_plan_of_a_folder(archive):
    rows = add_day(archive, 0)
    add_segment(archive, [Page("http://big.test/page")], collection="news")
    plan = call_json("export", "--domain", "big.test", "--mime", "image/*", "--dry-run", "-o", OUT)
    wanted = sum(row.span_length for row in rows if row.domain == "big.test")
    assert (plan["captures"], plan["objects"], plan["bytes_wanted"]) == (14, 1, wanted)
    assert plan["bytes_restored"] == plan["cost_usd"] == 0 < plan["cost_if_cold_usd"]
    assert not OUT.exists()
    call("export", "--collection", "news", "--match", "pa.e$", "-o", OUT)
    assert {record.url for record in exported()} == {"http://big.test/page"}
    assert read_document(archive.store, ledger.KEY) is None


def test_hidden_captures_are_withheld_also_as_originals(archive):
    (secret,) = add_segment(archive, [Page("http://a.test/secret", b"words" * 99)])
    copy = Page("http://a.test/copy", b"words" * 99, original=secret)
    add_segment(archive, [copy, Page("http://a.test/open")])
    add_block(archive.store, "a.test/secret", hide=True)
    assert export(archive, Settings(), Query(), OUT).hidden == 2
    assert {record.url for record in exported()} == {"http://a.test/open"}
    add_segment(archive, [Page("http://b.test/same", b"words" * 99)])
    export(archive, Settings(), Query(copy.url), OUT)
    assert {record.url for record in exported()} == {copy.url, "http://b.test/same"}


def test_a_lost_object_stops_an_export_unless_it_may_be_partial(archive):
    fill(archive, 2)
    lost = min(keys(archive, "raw/"))
    archive.store.delete([lost])
    assert lost in call("export", "-o", OUT, code=1).stderr
    assert not OUT.exists()
    result = call_json("export", "-o", OUT, "--partial")
    assert (result["captures"], result["lost"]) == (24, 26)


def test_damage_never_reaches_the_output(archive):
    row = add_day(archive, 0)[5]
    with Path("archive", row.object).open("r+b") as file:
        file.seek(row.offset + 500)
        file.write(b"harm")
    OUT.write_bytes(b"an older export")
    assert f"damaged at offset {row.offset}" in call("export", "-o", OUT, code=1).stderr
    assert OUT.read_bytes() == b"an older export"


BAD_USAGE = [
    ([], "-o FILE"),
    (["-o", "out.zip"], "must end in"),
    (["-o", "absent/out.warc.gz"], "Cannot write"),
    (["-o", OUT, "--max-cost", "inf"], "--max-cost"),
    (["-o", OUT, "--max-objects", "0"], "--max-objects"),
    (["-o", OUT, "-s", "prices=absent.toml"], "absent.toml"),
]


def test_bad_usage_restores_nothing(s3, cold):
    for words, cause in BAD_USAGE:
        assert cause in call("export", *words, code=2).stderr
    assert not s3.restores()


def test_a_cold_export_waits_and_pays_once(s3, cold):
    command = ("export", "--domain", "big.test", "-o", OUT)
    plan = call_json(*command, "--dry-run")
    size = sum(info.size for info in cold.store.list("raw/"))
    assert (plan["objects"], plan["bytes_restored"], plan["hours"]) == (2, size, 48)
    assert plan["cost"]["retrieval_usd"] == pytest.approx(size / GB * 0.0025)
    assert plan["cost"]["temporary_copy_usd"] == pytest.approx(size / GB * 0.023 * 8 / 30)
    assert plan["cost_usd"] == pytest.approx(sum(plan["cost"].values()))
    assert not s3.restores() and not spent(cold)

    assert call_json(*command, code=4)["state"] == "waiting"
    waits(cold)
    s3.finish_restores()
    run(*command)
    assert len(exported()) == 8
    assert ["<Tier>Bulk</Tier>" in request["body"] for request in s3.restores()] == [True] * 2
    assert spent(cold) == pytest.approx(plan["cost_usd"])
    reads = [read["headers"]["Range"][6:].split("-") for read in s3.requests("^GET web/raw/")]
    fetched = sum(int(last) - int(first) + 1 for first, last in reads)
    assert plan["cost"]["egress_usd"] == pytest.approx(fetched / GB * 0.09)
    assert plan["cost"]["requests_usd"] == pytest.approx((2 * 0.025 + len(reads) * 0.0004) / 1000)


def test_wait_stays_until_the_restores_end(s3, cold):
    job = start("export", "-o", OUT, "--wait", "--tier", "standard", "-s", "restore_poll=50ms")
    wait_for(lambda: len(s3.requests("^HEAD web/raw/")) > 10)
    assert job.poll() is None
    s3.finish_restores()
    finish(job)
    assert len(exported()) == 12
    assert ["<Tier>Standard</Tier>" in request["body"] for request in s3.restores()] == [True] * 2


def test_an_expired_restore_is_priced_and_guarded_anew(s3, cold):
    restoring = sum(item.cost.total for item in make_plan(cold, Settings(), BIG).restores)
    waits(cold)
    s3.finish_restores()
    first = spent(cold)
    s3.freeze("web/raw/")
    with pytest.raises(BudgetError):
        export(cold, Settings(max_objects=1), BIG, OUT)
    waits(cold)
    assert len(s3.restores()) == 4
    assert spent(cold) == pytest.approx(first + restoring)


@pytest.mark.parametrize("how", ["lost", "409 RestoreAlreadyInProgress", "503 SlowDown", "kill"])
def test_a_restore_that_goes_wrong_is_not_charged_twice(s3, cold, quick_retries, how):
    cost = make_plan(cold, Settings(), BIG).cost_usd
    if how == "kill":
        step = "archiver.transfer.export.job:request_restores"
        killed_at(step, "export", "--domain", "big.test", "-o", OUT)
    else:
        s3.fail(r"\?restore", how, 99 if how.startswith("503") else 1)
    if how.startswith("503"):
        with pytest.raises(StoreError):
            export(cold, Settings(), BIG, OUT)
        s3.heal()
    waits(cold)
    assert spent(cold) == pytest.approx(cost)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--max-cost", "0.00001"),
        ("--max-objects", "1"),
        ("--max-restore", "1kB"),
        ("--max-monthly-cost", "0.00001"),
    ],
)
def test_each_limit_refuses_and_names_the_flag_that_raises_it(s3, cold, flag, value):
    refusal = call("export", "-o", OUT, flag, value, code=3).stderr
    assert not s3.restores() and not spent(cold)
    ((named, enough),) = re.findall(r"\((--max-\S+) (\S+)\)", refusal)
    assert named == flag
    call("export", "-o", OUT, flag, enough, code=4)


def test_no_value_of_a_limit_means_unlimited(s3, cold):
    for name in ("max_cost", "max_objects", "max_restore", "max_monthly_cost"):
        for value in (None, 0, -1, math.inf, math.nan, True, "5"):
            with pytest.raises(UsageError, match="no value means unlimited"):
                approve(cold.store, Settings(**{name: value}), make_plan(cold, Settings(), BIG))
    assert not spent(cold)


def test_machines_that_race_share_the_month(s3, cold):
    plans = [make_plan(cold, Settings(), Query(end=START + timedelta(hours=1)))]
    plans.append(make_plan(cold, Settings(), Query(start=START + timedelta(days=1))))
    settings = Settings(max_monthly_cost=plans[0].cost_usd * 1.5)
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(approve, Archive.open(s3.location).store, settings, p) for p in plans]
    assert {type(attempt.exception()) for attempt in tries} == {BudgetError, type(None)}
    assert 0 < spent(cold) <= settings.max_monthly_cost


def test_only_this_month_counts_and_a_broken_ledger_stops_spending(s3, cold):
    for amount, outcome in ((math.nan, DamageError), (-5, DamageError), (1e6, ColdError)):
        entries = {"months": {"2020-01": amount}, "claims": {}}
        update_document(cold.store, ledger.KEY, lambda _, entries=entries: entries)
        assert not s3.restores()
        with pytest.raises(outcome):
            export(cold, Settings(), BIG, OUT)


def test_one_function_restores_and_only_what_the_guard_approved(s3, cold):
    sources = Path(archiver.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "restore_object" in path.read_text()] == ["restore.py"]
    plan = make_plan(cold, Settings(), BIG)
    with pytest.raises(BudgetError):
        request_restores(cold.store, plan)
    with pytest.raises(BudgetError):
        request_restores(cold.store, Approved(plan, Spent(), object()))
    assert not s3.restores()


def test_the_hundred_thousand_dollar_export_is_refused(s3, cloud):
    """One page of a rare domain in each of 100,000 cold segments of 300 MB."""
    (row,) = add_segment(cloud, [Page("http://other.test/")])
    folder = "raw/2025/01/01/"
    s3.add_phantoms(f"web/{folder}", 100_000, 300_000_000)
    rare = replace(row, url="http://rare.test/", domain="rare.test", span_length=50_000)
    rows = pa.table(cloud.catalog.batch([rare])).take([0] * 100_000)
    for name, pattern in (("record_id", "<%d>"), ("object", f"{folder}%06d.warc.gz")):
        values = [[pattern % number for number in range(len(rows))]]
        rows = rows.set_column(rows.column_names.index(name), name, values)
    replace_days(cloud.catalog, [rare.day], lambda *_: rows.to_batches())
    done = call("export", "--domain", "rare.test", "-o", OUT, "--json", "--wait", code=3)
    plan = json.loads(done.stdout)
    assert (plan["objects"], plan["bytes_restored"]) == (100_000, 30 * 10**12)
    assert plan["cost_usd"] > 100
    for flag in ("--max-cost", "--max-objects 100000", "--max-restore", "--max-monthly-cost"):
        assert flag in done.stderr
    assert not s3.restores() and not spent(cloud)


def test_get_and_verify_print_the_command_and_restore_nothing(s3, cloud):
    (first,) = add_segment(cloud, [Page("http://a.test/it's?a&b", b"words" * 99)])
    s3.freeze("web/raw/")
    later = Page(first.url, b"words" * 99, first.time + timedelta(days=1), original=first)
    add_segment(cloud, [later])
    said = call("get", first.url, code=4).stderr
    assert re.search(r"for \$0\.0\d+, within 48 hours", said)
    checked = call("verify")
    assert "archiver export" in checked.stdout + checked.stderr
    assert not s3.restores()
    call(*shlex.split(said.splitlines()[-1])[1:], code=4)
    assert "under way" in call("get", first.url, code=4).stderr
    s3.finish_restores()
    assert get(first.url) == b"words" * 99


def test_a_restored_segment_is_regrouped_so_that_it_is_never_restored_again(s3, cold):
    on_demand = small_sizes(rearrange_every=0, grace=0)
    assert rearrange(cold, on_demand).cold == 2
    waits(cold, Query(domain="big.test", end=START + timedelta(hours=1)))
    hot = add_day(cold, 2, {"big.test": 1})[0].object
    assert upkeep(cold, on_demand) is None
    s3.finish_restores()
    assert upkeep(cold, on_demand).startswith("Rearranged 3 records")
    assert len(keys(cold, "raw/")) == 2 and hot in keys(cold, "raw/")
    export(cold, Settings(), Query(domain="other.test", end=START + timedelta(hours=1)), OUT)
    assert len(s3.restores()) == 1


def test_instant_retrieval_needs_no_restore_but_is_not_free(s3, cold):
    s3.freeze("web/raw/", "GLACIER_IR")
    plan = export(cold, Settings(), BIG, OUT)
    assert plan.cost.retrieval == pytest.approx(plan.cost.egress / 3)
    assert not s3.restores()


def test_prices_can_be_overridden_but_not_by_nonsense():
    path, settings = Path("prices.toml"), Settings(prices="prices.toml")
    path.write_text("classes.DEEP_ARCHIVE.gb_month = 0.002\nclasses.STANDARD_IA.gb_month = 0.01")
    prices = load_prices(settings)
    assert prices.monthly("STANDARD_IA", GB, 5) == 0.01
    overhead = (32 * 0.002 + 8 * 0.023) / (1 << 20)
    assert prices.monthly("DEEP_ARCHIVE", GB, 1000) == pytest.approx(0.002 + 1000 * overhead)
    for text in ("egress_gb = nan", "egress_gb = -1", "egres_gb = 1", "classes = 3", "= ="):
        path.write_text(text)
        with pytest.raises(UsageError, match="Cannot use the prices"):
            load_prices(settings)
