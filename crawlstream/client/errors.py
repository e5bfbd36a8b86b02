"""The exceptions and warnings that only the Python clients raise."""

import contextlib
import warnings
from collections.abc import Iterator

from confluent_kafka import KafkaException

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import describe_error


class WaitTimeoutError(CrawlstreamError, TimeoutError):
    """`wait` ran out of time. The job goes on."""


class RetentionWarning(UserWarning):
    """Kafka has removed records that a job wrote, before they were read."""


def warn_of_loss(job: str, loss: str) -> None:
    # With the job's name in the text, Python does not take it for a repeat of another job's warning.
    warnings.warn(f"{job}: {loss}", RetentionWarning, stacklevel=2)


@contextlib.contextmanager
def wrap_kafka_errors() -> Iterator[None]:
    """Raises a KafkaException as a CrawlstreamError, so that callers have one type to catch."""
    try:
        yield
    except KafkaException as error:
        raise CrawlstreamError(f"Kafka failed: {describe_error(error)}") from error
