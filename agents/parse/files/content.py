"""What is read from a PDF or DOCX file, and the limits on it."""

from dataclasses import dataclass, field

from crawlstream.agents.parse.links import MAX_LINKS
from crawlstream.agents.parse.text import MAX_TEXT_CHARS

_MAX_PROPERTY_CHARS = 2048


class UnreadableFileError(Exception):
    """Nothing can be read from the file. The message goes on from "the PDF" or "the DOCX"."""


@dataclass(slots=True)
class FileContent:
    """The result of `read_file`. `text` and `markdown` are None if the file could not be opened."""

    title: str | None = None
    text: str | None = None
    markdown: str | None = None
    links: list[tuple[str, str | None]] = field(default_factory=list)  # each href as written, and its text
    author: str | None = None
    description: str | None = None
    published_at: str | None = None  # RFC 3339, or a date alone
    language: str | None = None  # as declared
    errors: list[str] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)  # the names of the fields that a limit cut

    def apply_limits(self, kind: str) -> None:
        if len(self.text or "") > MAX_TEXT_CHARS or len(self.markdown or "") > MAX_TEXT_CHARS:
            self.text = (self.text or "")[:MAX_TEXT_CHARS]
            self.markdown = (self.markdown or "")[:MAX_TEXT_CHARS]
            mebibytes = MAX_TEXT_CHARS >> 20
            self.errors.append(f"the {kind.upper()} was read only in part: it has over {mebibytes} MiB of text")
            self.truncated += ("text", "markdown")
        if len(self.links) > MAX_LINKS:
            del self.links[MAX_LINKS:]
            self.truncated.append("links")


def one_line(text: str | None) -> str | None:
    """A property of a file, such as its title, on one line of bounded length. None if it is empty."""
    words = (text or "")[:_MAX_PROPERTY_CHARS].replace("\0", " ").split()
    return " ".join(words) or None
