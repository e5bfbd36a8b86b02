"""Stream processors of your own, on the crawl's topics. Importing this starts nothing and does not import Faust."""

from crawlstream.processors.context import Context
from crawlstream.processors.definition import Processor, processor
from crawlstream.processors.state import State
from crawlstream.schemas.records import Change, Chunk, Document, Event, Link, Links, Page, Unfetched, Usage

__all__ = [
    "Change",
    "Chunk",
    "Context",
    "Document",
    "Event",
    "Link",
    "Links",
    "Page",
    "Processor",
    "State",
    "Unfetched",
    "Usage",
    "processor",
]
