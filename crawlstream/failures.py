"""Reports errors to the user: tells expected errors from bugs, and prints messages safely."""

import sys

from confluent_kafka import KafkaException

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import describe_error


def describe_failure(error: BaseException) -> tuple[str, int] | None:
    """Returns the message and exit status for an expected error, or None for a bug, which needs its traceback."""
    if isinstance(error, CrawlstreamError):
        return str(error), error.exit_status
    if isinstance(error, KafkaException):
        return f"Kafka failed: {describe_error(error)}", 1
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        return message, 1
    if type(error).__module__.startswith("aiokafka"):
        return f"Kafka failed: {error}", 1
    return None


def printable(text: str) -> str:
    """Escapes control characters, so that text from the web cannot send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    """Prints a message for the user on standard error."""
    print(printable(message), file=sys.stderr, flush=True)
