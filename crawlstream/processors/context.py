"""What a processor's function is given beside its record."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import orjson

from crawlstream.processors.call import Call
from crawlstream.processors.definition import Processor
from crawlstream.processors.names import ProcessorNames
from crawlstream.processors.state import State
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.seeds import read_seed_record
from crawlstream.schemas.urls import origin_of, seed_url, without_password
from crawlstream.streams.interfaces import InputRecord
from crawlstream.streams.writer import Record

_EPOCH = datetime.fromtimestamp(0, UTC)
_QUOTED_CHARACTERS = 200


class Context:
    """The state of the record's partition, and the way to write records and seeds. It is valid for one call.

    All that a call writes is committed together with its record's offset. If the call raises, none of it is.
    """

    def __init__(
        self,
        processor: Processor,
        names: ProcessorNames,
        partitioner: Partitioner,
        call: Call,
        partition: int,
        record: InputRecord,
        job: str | None,
    ) -> None:
        self.state = State(call, processor.ttl)
        self.partition = partition
        self.offset = record.offset
        self._names = names
        self._partitioner = partitioner
        self._call = call
        self._record = record
        self._job = job
        self._timestamp = max(0, record.timestamp)

    @property
    def key(self) -> str | None:
        """The record's Kafka key."""
        key = self._record.key
        return None if key is None else key.decode(errors="replace")

    @property
    def time(self) -> datetime:
        """The record's event time, in UTC. For a page, that is when it was fetched."""
        return _EPOCH + timedelta(milliseconds=self._timestamp)

    def domain_of(self, url: str) -> str:
        """The registrable domain, by which the crawl's outputs are partitioned: `example.co.uk`."""
        return self._partitioner.domain_of(origin_of(seed_url(url)))

    def emit(self, topic: str, *, key: str | None = None, value: Any) -> None:
        """Writes `value` as JSON to one of the processor's `writes`, with the event time of the record in hand.

        The key picks the partition, as in Kafka's Java client. With no key, it is this partition. A value of None is a
        tombstone.
        """
        if topic not in self._names.outputs:
            declared = list(self._names.outputs)
            raise ValueError(f"The topic {topic!r} is not declared. Add it to @processor(..., writes={declared})")
        if not isinstance(key, str | None):
            raise TypeError(f"A record's key must be a str or None, not {type(key).__name__}")
        try:
            data = None if value is None else orjson.dumps(value, option=orjson.OPT_UTC_Z)
        except TypeError as error:
            raise TypeError(f"The value for {topic} cannot be written as JSON: {error}") from None
        partition = self.partition if key is None else partition_of(key, self._partitioner.partitions)
        encoded_key = None if key is None else key.encode()
        self._call.add_record(Record(self._names.outputs[topic], partition, encoded_key, data, None, self._timestamp))

    def submit(
        self,
        url: str,
        *,
        job: str | None = None,
        meta: dict[str, Any] | None = None,
        priority: int | None = None,
        refetch: bool | None = None,
        method: str | None = None,
        form: dict[str, Any] | str | None = None,
        json: dict[str, Any] | list[Any] | str | None = None,
    ) -> None:
        """Writes a seed, by default for the job of the record in hand. Raises ValueError if it is not a valid one."""
        job = self._job if job is None else job
        fields: dict[str, Any] = {"url": url, "job": job, "meta": meta, "priority": priority, "refetch": refetch}
        fields |= {"method": method, "form": form, "json": json}
        data = msgspec.json.encode({name: value for name, value in fields.items() if value is not None})
        try:
            _check_seed(data)
        except ValueError as error:
            shown = without_password(str(url))[:_QUOTED_CHARACTERS]
            raise ValueError(f"The seed {shown!r} is not valid: {error}") from None
        self._call.add_record(Record(self._names.seeds, self.partition, None, data))


def _check_seed(data: bytes) -> None:
    """Reads it as a worker will."""
    _, seed = read_seed_record(data)
    if seed.problem:
        raise ValueError(seed.problem)
    seed_url(seed.url)
