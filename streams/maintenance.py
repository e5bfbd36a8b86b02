"""Chores that correctness does not rest on: offsets for lag tools, and trimming internal inputs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from confluent_kafka import KafkaException

from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster, TopicAndPartition, describe_error
from crawlstream.streams.ownership import PartitionOwner

log = logging.getLogger(__name__)

REPORT_SECONDS = 5.0
TRIM_SECONDS = 60.0


async def run_maintenance(
    owner: PartitionOwner[Any], cluster: Cluster, report: Callable[[Mapping[TopicAndPartition, int]], Awaitable[bool]]
) -> None:
    reported: dict[TopicAndPartition, int] = {}
    trimmed: dict[TopicAndPartition, int] = {}
    to_trim: dict[TopicAndPartition, int] = {}
    trimmed_at = now()
    while True:
        await asyncio.sleep(REPORT_SECONDS)
        positions = owner.positions()
        if owner.ready and positions != reported and await report(positions):
            reported = positions
        if now() - trimmed_at < TRIM_SECONDS:
            continue
        # It trims to where it stood a round ago, since `status` may still be reading what came after.
        if due := {tp: offset for tp, offset in to_trim.items() if offset > trimmed.get(tp, 0)}:
            try:
                await asyncio.to_thread(cluster.trim, due)
                trimmed |= due
            except KafkaException as error:
                log.warning("Cannot trim the internal topics: %s", describe_error(error))
        to_trim = {tp: offset for tp, offset in positions.items() if tp[0] in cluster.names.internal_inputs}
        trimmed_at = now()
