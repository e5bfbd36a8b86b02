"""A follower's membership of its consumer group, from joining to leaving.

Each record ends up in exactly one finished file. `_commit_file` and `_on_assign` hold that whole guarantee.
"""

import copy
import math
import time
from collections.abc import Callable
from typing import Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from crawlstream.export.bookmarks import Bookmark, commit_bookmarks, read_bookmarks
from crawlstream.export.folder import OutputFolder
from crawlstream.export.part_file import PartFile
from crawlstream.export.request import FollowOptions
from crawlstream.export.source import TopicSource
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import is_forbidden
from crawlstream.streams.reader import offset_of, topic_partition_of


class RejoinError(Exception):
    """The follower must leave the group and join again, to go on from the last commit."""


def is_permanent(error: KafkaException) -> bool:
    """Whether joining again would only meet the same error."""
    return is_forbidden(error) or error.args[0].fatal() or error.args[0].code() == KafkaError.INVALID_SESSION_TIMEOUT


class GroupMember:
    """Joins the group, writes the records of its partitions to files, and commits them. `Follower` calls `step`.

    `on_file` gets the token of each file that is published, and its number of records if this member wrote them.
    """

    def __init__(
        self,
        source: TopicSource,
        folder: OutputFolder,
        options: FollowOptions,
        on_file: Callable[[str, int | None], None],
        say: Callable[[str], None],
    ) -> None:
        self.bookmarks: dict[int, Bookmark] = {}  # of its partitions, with what is not committed yet
        self._committed: dict[int, Bookmark] = {}
        self._source = source
        self._folder = folder
        self._options = options
        self._on_file = on_file
        self._say = say
        self._part: PartFile | None = None
        self._commit_at = math.inf
        self._failure: BaseException | None = None
        # Listed before we join. Our joining ends the generation that these were begun in, and any right to commit them.
        self._orphans = folder.parts()
        self._consumer = source.join(options.session_seconds)
        self._consumer.subscribe(
            [source.topic],
            on_assign=self._callback(self._on_assign),
            on_revoke=self._callback(lambda _: self._on_revoke()),
            on_lost=self._callback(lambda _: self._on_lost()),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self._commit_file()
        finally:
            self._failure = RejoinError()  # no callback may act from here on
            self._discard_uncommitted()
            self._consumer.close()

    @property
    def waiting(self) -> int:
        """How many records the unfinished file has."""
        return self._part.count if self._part else 0

    def step(self, timeout: float) -> None:
        """Polls for one record, and commits the file if it is full or old enough."""
        record = self._consumer.poll(timeout)
        if self._failure:
            raise self._failure
        if record is not None:
            self._handle(record)
        if time.monotonic() >= self._commit_at or (self._part and self._part.full):
            self._commit_file()

    def _commit_file(self) -> None:
        """Seals the file, commits the bookmarks that name it, and publishes it.

        After a crash before the commit, the records are read again. After one that follows it, any follower publishes.
        """
        if self.bookmarks == self._committed:
            return
        folder = self._folder
        topic = self._source.topic
        part = self._part
        if part:
            part.seal()
            for bookmark in self.bookmarks.values():
                bookmark.name_file(folder.manifest.id, part.token)
        # Kafka fences a member that was replaced, except that it lets anyone commit to a group that is empty again.
        stored = read_bookmarks(self._consumer, topic, self._source.partitions)
        overtaken = any(stored.get(number) != self._committed.get(number) for number in self.bookmarks)
        if overtaken or (part and not folder.has_part(part.token)):
            raise RejoinError("Another follower has taken over")
        folder.check_manifest()
        self._part = None  # a commit that seems to fail may have been made, so the file is left for recovery to judge
        commit_bookmarks(self._consumer, topic, self.bookmarks)
        self._committed = copy.deepcopy(self.bookmarks)
        self._commit_at = math.inf
        folder.mark_begun()
        if part:
            folder.publish(part.token)
            self._on_file(part.token, part.count)

    def _on_assign(self, partitions: list[TopicPartition]) -> None:
        """Publishes what was committed, before a commit of ours can take its name out of the bookmarks."""
        folder = self._folder
        source = self._source
        begun = folder.begun
        stored = read_bookmarks(self._consumer, source.topic, source.partitions)
        if begun and not stored:
            raise CrawlstreamError(
                f"Kafka no longer has the offsets of the group {source.group}, so records would be repeated. "
                + folder.advice
            )
        for token in {bookmark.files.get(folder.manifest.id, "") for bookmark in stored.values()}:
            if folder.publish(token):
                self._on_file(token, None)
        while self._orphans:
            folder.remove_part(self._orphans.pop())
        starts = source.starts([each.partition for each in partitions], stored)
        self._committed = {number: stored[number] for number in starts if number in stored}
        self.bookmarks = {number: copy.deepcopy(stored.get(number, Bookmark())) for number in starts}
        for number, start in starts.items():
            self._advance(number, start)
        self._consumer.assign([TopicPartition(source.topic, *start) for start in starts.items()])
        self._say(f"Reading {len(starts)} of {counted(source.partitions, 'partition')}.")

    def _on_revoke(self) -> None:
        self._commit_file()
        self._discard_uncommitted()

    def _on_lost(self) -> None:
        self._say("This follower has lost its place in the group. Its unfinished file is dropped, to be read again.")
        self._discard_uncommitted()

    def _discard_uncommitted(self) -> None:
        part = self._part
        self._part = None
        self.bookmarks = {}
        self._committed = {}
        self._commit_at = math.inf
        if part:
            part.discard()

    def _handle(self, record: Message) -> None:
        error = record.error()
        _, number = topic_partition_of(record)
        offset = offset_of(record)
        if error is None:
            if number in self.bookmarks and offset >= self.bookmarks[number].offset:
                if line := self._source.select(record, self.bookmarks[number]):
                    self._write(line)
                self._advance(number, offset + 1)
        elif error.code() == KafkaError._PARTITION_EOF:
            self._advance(number, offset)  # past transaction markers, whose removal would look like a loss
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._commit_file()
            raise RejoinError(f"{self._source.topic} no longer has the next record")
        else:
            raise KafkaException(error)

    def _write(self, line: bytes) -> None:
        if self._part is None:
            self._part = PartFile(self._folder, self._source.kind, self._options.size)
            self._commit_at = math.inf  # a file's age counts from its first record
        self._part.add(line)

    def _advance(self, number: int, offset: int) -> None:
        if number in self.bookmarks and offset > self.bookmarks[number].offset:
            self.bookmarks[number].offset = offset
            self._commit_at = min(self._commit_at, time.monotonic() + self._options.seconds)

    def _callback(
        self, handler: Callable[[list[TopicPartition]], None]
    ) -> Callable[[Consumer, list[TopicPartition]], None]:
        """The client goes on with a rebalance whatever its callback raises, so the failure is kept for `step`."""

        def call(_: Consumer, partitions: list[TopicPartition]) -> None:
            if self._failure is None:
                try:
                    handler(partitions)
                except BaseException as error:
                    self._failure = error

        return call
