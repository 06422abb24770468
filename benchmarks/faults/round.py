"""One archive's life under faults. It is checked after each step, since a later one may heal it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from archiver import Capture, open_archive
from archiver.archive import ledger
from archiver.store.locate import open_store
from benchmarks.faults import checks
from benchmarks.faults.commands import Command
from benchmarks.faults.origin import HOSTS, words
from benchmarks.faults.schedule import Schedule
from benchmarks.faults.stage import Results, Stage, StuckError, open_stage
from tests.support import foreign

_REFUSED, _WAITING = 3, 4  # exit codes of `export`


class Round:
    def __init__(self, stage: Stage, short: bool) -> None:
        self._stage, self._short = stage, short
        self._schedule = Schedule(stage, short)
        self._served: dict[str, dict[str, bytes]] = {}
        self._rows: list[Capture] = []
        self._may_restore: set[str] = set()
        self._step = ""

    def play(self) -> None:
        """Raises StuckError. Other problems go into the stage's results."""
        steps = {
            "crawl": lambda: self._crawl(1, beside=[]),
            "recrawl": lambda: self._crawl(2, [] if self._short else ["reindex", "rearrange"] * 2),
            "import": self._import,
            "import of lost records": self._import_again,
            "extract": self._extract,
            "rearrange": self._rearrange,
            "reindex": self._reindex,
            "export": self._export,
        }
        for self._step, step in steps.items():
            self._stage.log(f"step: {self._step}")
            step()
            self._check_rows()
            self._check_restores()
        with Command(self._stage, "verify") as verify:
            verify.wait()
        totals = self._stage.results.totals
        totals["URLs"] += sum(len(bodies) for bodies in self._served.values())
        totals["captures"] += len(self._rows)
        totals["revisits"] += len([row for row in self._rows if row.type == "revisit"])
        totals["revisits after a 304"] += len([row for row in self._rows if row.status == 304])
        totals["restores"] += len(self._restores())

    def _report(self, breaches: Iterable[str]) -> None:
        if found := [*breaches]:
            self._stage.log("\n".join(found))
            self._stage.results.problems.append(f"{self._step}: {found[0]} ({len(found)} in all)")

    def _check_rows(self) -> None:
        rows = [*open_archive(self._stage.location).captures()]
        self._report(checks.lost_urls(rows, self._served))
        self._report(checks.lost_rows(rows, self._rows))
        self._report(checks.doubled_rows(rows))
        self._report(checks.dangling_revisits(rows))
        self._rows = rows

    def _restores(self) -> set[str]:
        """The keys whose restore S3 was asked for, by its own log."""
        requests = self._stage.bucket.restores() if self._stage.bucket else []
        return {each["line"].removeprefix("POST web/").partition("?")[0] for each in requests}

    def _check_restores(self) -> None:
        if sent := self._restores():
            charged = ledger.claimed(open_store(self._stage.location), "")
            self._report(checks.unapproved_restores(sent, self._may_restore, charged))

    def _job(self, *arguments: object, code: int = 0, random: Random | None = None) -> None:
        with Command(self._stage, *arguments, code=code, after_run=self._check_restores) as job:
            self._schedule.harass_job(job, random or self._schedule.new_random())
            job.wait()

    def _crawl(self, edition: int, beside: list[str]) -> None:
        """Two commands share the crawl, and the jobs in `beside` run one by one meanwhile."""
        stage, schedule, name = self._stage, self._schedule, f"crawl-{edition}"
        stage.origin.open(edition)
        crawl = "crawl", *stage.origin.seeds, "--crawl-id", name
        workers = 1 if self._short else edition
        with (
            Command(stage, *crawl) as first,
            Command(stage, *crawl, "--workers", workers) as second,
            ThreadPoolExecutor(1) as pool,
        ):
            jobs = [pool.submit(self._job, job, random=schedule.new_random()) for job in beside]
            if edition == 1 or not self._short:
                schedule.harass_crawl([first, second])
            self._served[name] = stage.origin.close()
            schedule.harass_ending([first, second], set(self._served[name]))
            first.wait()
            second.wait()
            for job in jobs:
                job.result()

    def _import(self) -> None:
        urls = [f"http://old.test/{number}" for number in range(100 if self._short else 400)]
        bodies = self._served[checks.IMPORTED] = {url: words(url).encode() for url in urls}
        records = [
            foreign.response(url, body, Payload_Digest=checks.digest_of(body))
            for url, body in bodies.items()
        ]
        (self._stage.folder / "old.warc.gz").write_bytes(foreign.members(records))
        self._job("import", "old.warc.gz")

    def _import_again(self) -> None:
        imported = {row.object for row in self._rows if row.collection == checks.IMPORTED}
        open_store(self._stage.location).delete(sorted(imported)[1:])
        self._job("import", "old.warc.gz")

    def _extract(self) -> None:
        self._job("extract")
        self._report(checks.wrong_texts(open_archive(self._stage.location), self._rows))

    def _rearrange(self) -> None:
        dense = self._stage.random.choice([[], ["--dense"]])
        self._job("rearrange", "--all", *dense, "-s", "ARCHIVER_GRACE=0")
        if self._stage.bucket:
            self._stage.bucket.freeze("web/packs/")

    def _reindex(self) -> None:
        store = open_store(self._stage.location)
        store.delete([info.key for info in store.list("catalog/")])
        self._job("reindex")

    def _export(self) -> None:
        export = "export", "-o", "all.warc.gz"
        if bucket := self._stage.bucket:
            self._job(*export, "--max-objects", 1, code=_REFUSED)
            if not self._short:
                self._may_restore = {row.object for row in self._rows if row.domain == HOSTS[0]}
                self._job(*export, "--domain", HOSTS[0], code=_WAITING)
            self._may_restore = {row.object for row in self._rows}
            self._job(*export, code=_WAITING)
            bucket.finish_restores()
        self._job(*export)
        path = self._stage.folder / "all.warc.gz"
        self._report(checks.wrong_payloads(path, self._rows, self._served))


def play_round(folder: Path, seed: str, redis: bool, s3: bool, short: bool) -> Results:
    """Plays a round in a new folder, with Redis or SQLite, and with S3 or a folder."""
    with open_stage(folder, seed, redis=redis, s3=s3) as stage:
        try:
            Round(stage, short).play()
        except StuckError as error:
            stage.results.problems.append(str(error))
        return stage.results
