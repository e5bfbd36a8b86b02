"""Notices when Kafka removes records ahead of a reader, which would skip them in silence."""

import time
from collections.abc import Callable, Mapping

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader

_CHECK_SECONDS = 5.0


class Retention:
    """`on_loss` hears of it once."""

    def __init__(self, cluster: Cluster, reader: Reader, on_loss: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._reader = reader
        self._on_loss = on_loss
        self._checked: dict[TopicAndPartition, int] = {}  # the reader has missed nothing before these offsets
        self._checked_at = time.monotonic()
        self._told = False

    def start(self, starts: Mapping[TopicAndPartition, int]) -> None:
        """Sets the reader on those that are new."""
        if new := {place: start for place, start in starts.items() if place not in self._checked}:
            firsts = self._compare(new)
            self._checked |= {place: max(start, firsts[place]) for place, start in new.items()}
            self._reader.add(self._checked)

    def check_now_and_then(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self.check()

    def check(self) -> None:
        """It asks only where the reader has moved, so one that waits for Kafka to come back goes on waiting."""
        positions = self._reader.positions
        moved = {place: offset for place, offset in self._checked.items() if positions[place] != offset}
        self._compare(moved)
        self._checked |= {place: positions[place] for place in moved}
        self._checked_at = time.monotonic()

    def _compare(self, offsets: Mapping[TopicAndPartition, int]) -> dict[TopicAndPartition, int]:
        firsts = self._cluster.first_offsets(offsets)
        if not self._told and (lost := [place for place, offset in offsets.items() if firsts[place] > offset]):
            self._told = True
            self._on_loss(
                f"Retention has removed records from the part of {lost[0][0]} that this job wrote, "
                "so some may be missing"
            )
        return firsts
