"""How much of a document is read. A limit never cuts what is stored, only what is parsed.

Each comment ends with the name that a URL or a document past the limit is given.
"""

MIB = 1 << 20

MAX_URL_LENGTH = 8192  # characters, once normalised: url-too-long
MAX_LINKS = 100_000  # in one page or sitemap (sitemaps.org allows 50,000): too-many-links
MAX_LINK_TEXT = 16 * MIB  # characters of all of them together: too-many-links
MAX_DECODED_SIZE = 32 * MIB  # a page or script, with no content coding: decoded-size
MAX_CSS_SIZE = 8 * MIB  # a style sheet: decoded-size
MAX_MANIFEST_SIZE = 4 * MIB  # HLS, DASH, a web app manifest or a JSON feed: decoded-size
MAX_ELEMENT_SIZE = 4 * MIB  # one tag, or one style element with its text: decoded-size
MAX_NESTING = 4  # srcdoc inside srcdoc; elements may nest to any depth: nesting
MAX_CODINGS = 4  # content codings stacked on one body: undecodable
MAX_ZSTD_WINDOW = 16 * MIB  # twice what RFC 9659 allows: undecodable
MAX_SITEMAP_SIZE = 128 * MIB  # sitemaps.org allows 50: decoded-size
MAX_PDF_SIZE = 256 * MIB  # with no content coding: decoded-size
MAX_PDF_SECONDS = 60.0  # of CPU time for one file: time-limit
MAX_PDF_MEMORY = 1024 * MIB  # of the process that reads it: memory-limit

# What lies past these is ignored, as their standards say.
MAX_ROBOTS_SIZE = MIB // 2  # RFC 9309 asks for at least 500 KiB
MAX_COOKIES = 180  # for one registered domain
MAX_COOKIE_SIZE = 4096  # name and value together

MAX_TITLE = 1000
MAX_DESCRIPTION = 2000
