"""What an export is asked for."""

from dataclasses import dataclass, field

from crawlstream.export.documents import DocumentCounts
from crawlstream.export.items import Items
from crawlstream.jobs.export import Selection


@dataclass(frozen=True)
class ExportRequest:
    """Which records to export, and to which file. The commands `export` and `extract` make one from their flags."""

    target: str
    kind: str = "pages"  # a key of EXPORTED
    job: str | None = None
    selection: Selection = field(default_factory=Selection)
    items: Items | None = None
    documents: DocumentCounts = field(default_factory=DocumentCounts)  # filled in if the target is a folder


@dataclass(frozen=True)
class FollowOptions:
    """The options of --follow. A file is finished when it reaches `size` bytes or is `seconds` old."""

    size: int = 128 * 2**20
    seconds: float = 300.0
    group: str | None = None
    session_seconds: float = 10.0
