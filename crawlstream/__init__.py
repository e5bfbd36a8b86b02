"""A web crawler built as a Kafka stream pipeline."""

from crawlstream.schemas.version import __version__

__all__ = ["__version__"]
