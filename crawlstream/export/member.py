"""One stay in the followers' consumer group. `_finish` and `_assigned` hold the whole delivery guarantee."""

import copy
import math
import time
from collections.abc import Callable
from typing import Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from crawlstream.export.bookmarks import Bookmark, commit_bookmarks, read_bookmarks
from crawlstream.export.folder import Folder
from crawlstream.export.part import Part
from crawlstream.export.request import Rolling
from crawlstream.export.source import Source
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import is_forbidden
from crawlstream.streams.reader import offset_of, topic_partition_of


class RejoinError(Exception):
    """This stay is over. The next one goes on from the last commit."""


def is_lasting(error: KafkaException) -> bool:
    return is_forbidden(error) or error.args[0].fatal() or error.args[0].code() == KafkaError.INVALID_SESSION_TIMEOUT


class Member:
    """`on_file` hears the token of each file that it finishes, and the number of records if it wrote them itself."""

    def __init__(
        self,
        source: Source,
        folder: Folder,
        rolling: Rolling,
        on_file: Callable[[str, int | None], None],
        say: Callable[[str], None],
    ) -> None:
        self.marks: dict[int, Bookmark] = {}  # of its partitions, with what is not committed yet
        self._committed: dict[int, Bookmark] = {}
        self._source = source
        self._folder = folder
        self._rolling = rolling
        self._on_file = on_file
        self._say = say
        self._part: Part | None = None
        self._due = math.inf
        self._failure: BaseException | None = None
        # Listed before we join. Our joining ends the generation that these were begun in, and any right to commit them.
        self._leftovers = folder.parts()
        self._consumer = source.join(rolling.session_seconds)
        assigned, revoked = self._callback(self._assigned), self._callback(lambda _: self._revoked())
        self._consumer.subscribe([source.topic], assigned, revoked, self._callback(lambda _: self._lost()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self._finish()
        finally:
            self._failure = RejoinError()  # no callback may act from here on
            self._drop()
            self._consumer.close()

    @property
    def waiting(self) -> int:
        """The records of the unfinished file."""
        return self._part.count if self._part else 0

    def step(self, timeout: float) -> None:
        record = self._consumer.poll(timeout)
        if self._failure:
            raise self._failure
        if record is not None:
            self._take(record)
        if time.monotonic() >= self._due or (self._part and self._part.full):
            self._finish()

    def _finish(self) -> None:
        """The commit decides. Before it the records will be read again; after it anyone may publish the file."""
        if self.marks == self._committed:
            return
        folder, topic, part = self._folder, self._source.topic, self._part
        if part:
            part.seal()
            for mark in self.marks.values():
                mark.name_file(folder.charter.id, part.token)
        # Kafka fences a member that was replaced, except that it lets anyone commit to a group that is empty again.
        stored = read_bookmarks(self._consumer, topic, self._source.partitions)
        overtaken = any(stored.get(number) != self._committed.get(number) for number in self.marks)
        if overtaken or (part and not folder.part(part.token).exists()):
            raise RejoinError("Another follower has taken over")
        self._part = None  # a commit that seems to fail may have been made, so the file is left for recovery to judge
        commit_bookmarks(self._consumer, topic, self.marks)
        self._committed, self._due = copy.deepcopy(self.marks), math.inf
        folder.note_begun()
        if part:
            folder.publish(part.token)
            self._on_file(part.token, part.count)

    def _assigned(self, places: list[TopicPartition]) -> None:
        """Publishes what was committed, before a commit of ours can take its name out of the bookmarks."""
        folder, source = self._folder, self._source
        begun = folder.begun
        stored = read_bookmarks(self._consumer, source.topic, source.partitions)
        if begun and not stored:
            raise CrawlstreamError(
                f"Kafka no longer has the offsets of the group {source.group}, so records would be repeated. "
                + folder.advice
            )
        for token in {mark.files.get(folder.charter.id, "") for mark in stored.values()}:
            if folder.publish(token):
                self._on_file(token, None)
        while self._leftovers:
            self._leftovers.pop().unlink(missing_ok=True)
        starts = source.starts([place.partition for place in places], stored)
        self._committed = {number: stored[number] for number in starts if number in stored}
        self.marks = {number: copy.deepcopy(stored.get(number, Bookmark())) for number in starts}
        for number, start in starts.items():
            self._reach(number, start)
        self._consumer.assign([TopicPartition(source.topic, *start) for start in starts.items()])
        self._say(f"Reading {len(starts)} of {counted(source.partitions, 'partition')}.")

    def _revoked(self) -> None:
        self._finish()
        self._drop()

    def _lost(self) -> None:
        self._say("This follower has lost its place in the group. Its unfinished file is dropped, to be read again.")
        self._drop()

    def _drop(self) -> None:
        part, self._part, self.marks, self._committed, self._due = self._part, None, {}, {}, math.inf
        if part:
            part.discard()

    def _take(self, record: Message) -> None:
        error, number, offset = record.error(), topic_partition_of(record)[1], offset_of(record)
        if error is None:
            if number in self.marks and offset >= self.marks[number].offset:
                if line := self._source.choose(record, self.marks[number]):
                    if self._part is None:
                        self._part = Part(self._folder, self._source.kind, self._rolling.size)
                        self._due = math.inf  # a file's age counts from its first record
                    self._part.add(line)
                self._reach(number, offset + 1)
        elif error.code() == KafkaError._PARTITION_EOF:
            self._reach(number, offset)  # past transaction markers, whose removal would look like a loss
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._finish()
            raise RejoinError(f"{self._source.topic} no longer has the next record")
        else:
            raise KafkaException(error)

    def _reach(self, number: int, offset: int) -> None:
        if number in self.marks and offset > self.marks[number].offset:
            self.marks[number].offset = offset
            self._due = min(self._due, time.monotonic() + self._rolling.seconds)

    def _callback(
        self, act: Callable[[list[TopicPartition]], None]
    ) -> Callable[[Consumer, list[TopicPartition]], None]:
        """The client goes on with a rebalance whatever its callback raises, so the failure is kept for `step`."""

        def call(_: Consumer, places: list[TopicPartition]) -> None:
            if self._failure is None:
                try:
                    act(places)
                except BaseException as error:
                    self._failure = error

        return call
