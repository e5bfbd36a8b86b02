"""Which errors are shown as one message."""

import sys

from confluent_kafka import KafkaException

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import describe_error


def explain(error: BaseException) -> tuple[str, int] | None:
    """The message and exit status. None for a fault of the program, which needs its traceback."""
    if isinstance(error, CrawlstreamError):
        return str(error), error.exit_status
    if isinstance(error, KafkaException):
        return f"Kafka failed: {describe_error(error)}", 1
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror, 1
    if type(error).__module__.startswith("aiokafka"):
        return f"Kafka failed: {error}", 1
    return None


def printable(text: str) -> str:
    """Text from the web must not steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
