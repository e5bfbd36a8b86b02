"""Whether a worker can write `changes` and `documents`, which need not exist until a job has --track."""

from collections.abc import Callable, Mapping

from confluent_kafka import KafkaException

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import describe_error
from crawlstream.streams.topics import TopicInfo


class ChangeTopics:
    """`describe` creates the topics if it must, and raises if they cannot be had."""

    def __init__(self, describe: Callable[[], Mapping[str, TopicInfo]]) -> None:
        self.record_limit = 0  # in bytes, once they are known to exist
        self._describe = describe

    def ensure(self) -> str | None:
        """Returns what is wrong, if anything. It blocks until it has first succeeded."""
        if self.record_limit:
            return None
        try:
            self.record_limit = min(info.record_limit for info in self._describe().values())
        except CrawlstreamError as error:
            return str(error)
        except KafkaException as error:
            return f"the topics for --track could not be looked up: {describe_error(error)}"
        return None
