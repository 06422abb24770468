"""The public names with which a protocol, a link extractor or a scope rule is written."""

from archiver.exchange import Body, Exchange
from archiver.net.errors import FetchError
from archiver.net.options import Fetch
from archiver.times import now
from archiver.web.document import Document
from archiver.web.links import Kind

__all__ = ["Body", "Document", "Exchange", "Fetch", "FetchError", "Kind", "now"]
