"""The followers' committed offsets. Each has metadata that names the file which holds the records before it.

One commit to Kafka thus records both how far the group has read and which file is complete.
"""

from collections.abc import Mapping

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from crawlstream.streams.cluster import REQUEST_SECONDS

_MAX_FOLDERS = 64  # Kafka allows 4,096 bytes beside an offset


class Bookmark(msgspec.Struct, omit_defaults=True):
    """How far the group has come in one partition."""

    offset: int = 0
    # By folder, the file of its last commit. Only a follower of that folder can tell whether it got its final name.
    files: dict[str, str] = {}
    job: str = ""  # with --job, the id of the last record's job
    seen: int = 0  # that job's records before the offset

    def count(self, job: str) -> None:
        if job != self.job:
            self.job = job
            self.seen = 0
        self.seen += 1

    def name_file(self, folder: str, token: str) -> None:
        others = [item for item in self.files.items() if item[0] != folder]
        self.files = dict([*others, (folder, token)][-_MAX_FOLDERS:])


def read_bookmarks(consumer: Consumer, topic: str, partitions: int) -> dict[int, Bookmark]:
    """The committed bookmarks, by partition. One that has had no commit is left out."""
    found = {}
    for each in consumer.committed([TopicPartition(topic, number) for number in range(partitions)], REQUEST_SECONDS):
        if each.error:
            raise KafkaException(each.error)
        if each.offset >= 0:
            try:
                found[each.partition] = msgspec.json.decode(each.metadata or "", type=Bookmark)
            except msgspec.DecodeError:  # an operator's tool has set the offset
                found[each.partition] = Bookmark()
            found[each.partition].offset = each.offset
    return found


def commit_bookmarks(consumer: Consumer, topic: str, bookmarks: Mapping[int, Bookmark]) -> None:
    """Commits all or none. Kafka refuses a member that has lost its place in the group."""
    offsets = [
        TopicPartition(topic, number, bookmark.offset, msgspec.json.encode(bookmark).decode())
        for number, bookmark in bookmarks.items()
    ]
    for each in consumer.commit(offsets=offsets, asynchronous=False):
        if each.error:
            raise KafkaException(each.error)
