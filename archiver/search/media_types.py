"""The media types, besides those of HTML, whose payloads have a text."""

PDF = ("application/pdf", "application/x-pdf")
PLAIN = ("text/plain", "text/markdown")
# These say nothing of a file, which is read only if its name ends in `.pdf`. "" is for no type.
UNTYPED = (
    "",
    "application/octet-stream",
    "binary/octet-stream",
    "application/download",
    "application/x-download",
    "application/force-download",
)
