"""Messages for other partitions, which go to the `urls` topic in the partition's next transaction."""

from collections import defaultdict

from crawlstream.schemas.messages import Batcher, Message
from crawlstream.streams.partition import Partition


class Outbox:
    """Packs the messages for each partition into as few records as it can."""

    def __init__(self, partition: Partition, topic: str) -> None:
        self._partition = partition
        self._topic = topic
        self._batchers: defaultdict[int, Batcher] = defaultdict(Batcher)

    def send(self, destination: int, message: Message) -> None:
        if full_record := self._batchers[destination].add(message):
            self._partition.emit(self._topic, None, full_record, destination)
        self._partition.changed()

    def flush(self) -> None:
        for destination, batcher in self._batchers.items():
            if record := batcher.finish():
                self._partition.emit(self._topic, None, record, destination)
        self._batchers.clear()
