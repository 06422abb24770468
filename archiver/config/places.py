"""The settings that every command takes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from archiver.config.schema import setting
from archiver.config.values import at_most, count, flag, positive, text


@dataclass(frozen=True)
class PlaceSettings:
    """Places"""

    archive: str = setting("./archive", text, "The archive: a folder or `s3://bucket/prefix`.")
    work: str | None = setting(
        None,
        text,
        "The folder for open segments and SQLite state. By default `<archive>/.work`, or the "
        "user's state folder for S3.",
    )
    redis: str | None = setting(
        None,
        text,
        "A Redis URL, or that of any node of a cluster, to share crawl state.",
        secret=True,
    )
    redis_partitions: int | None = setting(
        None,
        at_most(1024, positive(count)),
        "Into how many partitions a Redis Cluster's state is divided when it is first used, and so "
        "the most nodes that it can grow to. By default four for each primary.",
    )
    config: str | None = setting(
        None, text, "The configuration file. By default `./archiver.toml`, if it exists."
    )
    json: bool = setting(False, flag, "Print results as JSON.")

    @property
    def work_folder(self) -> Path:
        if self.work:
            return Path(self.work).expanduser()
        if "://" not in self.archive:
            return Path(self.archive).expanduser() / ".work"
        from platformdirs import user_state_path

        name = hashlib.sha256(self.archive.rstrip("/").encode()).hexdigest()[:16]
        return user_state_path("scrapy-archiver") / name
