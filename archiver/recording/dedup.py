"""Which payloads may be stored as references, and to what."""

from dataclasses import dataclass
from datetime import datetime

from archiver.config.settings import Settings
from archiver.exchange import Exchange
from archiver.warc.compose import Original
from archiver.web.head import is_among

_REFERENCE = 300  # the bytes of the fields that only a revisit has, besides the URL


@dataclass(frozen=True)
class DedupPolicy:
    enabled: bool
    wide: bool
    excluded: tuple[str, ...]
    since: datetime  # the start of the collection's last clean crawl

    @classmethod
    def of(cls, settings: Settings, clean: bool, since: datetime) -> "DedupPolicy":
        """The policy of one crawl. A clean crawl stores everything whole."""
        enabled = settings.dedup != "off" and not clean
        return cls(enabled, settings.dedup == "archive", settings.dedup_exclude, since)

    def takes_type(self, mime: str | None) -> bool:
        """Whether payloads of this media type may become references."""
        return self.enabled and not is_among(mime, self.excluded)

    def may_repeat(self, exchange: Exchange) -> bool:
        """Whether it is worth seeking an original for this exchange."""
        if exchange.method != "GET":  # indexers would give its revisit the key of the GET
            return False
        whole = not exchange.truncated and exchange.body.size > _REFERENCE
        return whole and self.takes_type(exchange.mime)

    def accepts(self, original: Original, size: int) -> bool:
        """Only if the reference is shorter than the payload that it stands for."""
        return original.time >= self.since and size > _REFERENCE + len(original.url)
