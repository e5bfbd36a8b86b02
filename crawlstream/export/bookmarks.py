"""How far a group has come. One commit to Kafka holds the offsets and names the file that has the records."""

from collections.abc import Mapping

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from crawlstream.streams.cluster import REQUEST_SECONDS

_MOST_FOLDERS = 64  # Kafka allows 4,096 bytes beside an offset


class Bookmark(msgspec.Struct, omit_defaults=True):
    """Of one partition."""

    offset: int = 0
    # By folder, the file of its last commit. Only a follower of that folder can tell whether it got its final name.
    files: dict[str, str] = {}
    job: str = ""  # with --job, the id of the last record's job
    seen: int = 0  # that job's records before the offset

    def count(self, job: str) -> None:
        self.job, self.seen = job, self.seen + 1 if job == self.job else 1

    def name_file(self, folder: str, token: str) -> None:
        others = [item for item in self.files.items() if item[0] != folder]
        self.files = dict([*others, (folder, token)][-_MOST_FOLDERS:])


def read_bookmarks(consumer: Consumer, topic: str, partitions: int) -> dict[int, Bookmark]:
    """Of those partitions that have one."""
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
    """All or none. Kafka refuses a member that has lost its place in the group."""
    offsets = [
        TopicPartition(topic, number, bookmark.offset, msgspec.json.encode(bookmark).decode())
        for number, bookmark in bookmarks.items()
    ]
    for each in consumer.commit(offsets=offsets, asynchronous=False):
        if each.error:
            raise KafkaException(each.error)
