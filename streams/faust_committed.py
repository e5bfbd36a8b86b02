"""Faust's usual transport, but for a consumer that skips the records of aborted transactions.

Faust's only setting for that is `processing_guarantee="exactly_once"`, with which it can hang as it stops, and fail to
go on after a restart.
"""

from typing import Any

import aiokafka
from faust.transport.drivers import TRANSPORTS
from faust.transport.drivers import aiokafka as driver

SCHEME = "committed"


class _CommittedThread(driver.AIOKafkaConsumerThread):
    """The thread that makes and runs the aiokafka consumer."""

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # it is first read when the consumer starts
        return consumer


class _CommittedConsumer(driver.Consumer):
    """Faust's consumer, which exists to select the thread."""

    def _new_consumer_thread(self) -> _CommittedThread:
        return _CommittedThread(self, loop=self.loop, beacon=self.beacon)


class Transport(driver.Transport):
    """The Faust transport for `committed://`."""

    Consumer = _CommittedConsumer


TRANSPORTS[SCHEME] = f"{__name__}:Transport"
