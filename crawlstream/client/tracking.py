"""The steps of `Job.changes` and `Job.documents`, which a `Poller` runs."""

import msgspec

from crawlstream.client import polling
from crawlstream.client.connection import ClientConnection
from crawlstream.client.polling import Steps
from crawlstream.jobs.tracked import DocumentSnapshot, tracked_crawls_of
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.records import Change, Document

_STEP_RECORDS = 200
_STEP_BYTES = 2**20


def changes(connection: ClientConnection, spec: JobSpec, offset: int, follow: bool, history: bool) -> Steps[Change]:
    with connection.session() as session:
        crawls = tracked_crawls_of(session, spec.name)
    wanted = [each for each in crawls if history and each.generation <= spec.generation]
    yield from polling.records(connection, spec, offset, Change, follow, wanted)


def documents(connection: ClientConnection, spec: JobSpec, offset: int, wait: bool) -> Steps[Document]:
    with connection.session() as session:
        tracked_crawls_of(session, spec.name)  # raises before the wait
    if wait:
        for _ in polling.last_status(connection, spec, offset, None):
            yield []
    with connection.session() as session, DocumentSnapshot(session, spec.name) as snapshot:
        for count in snapshot.load():
            if count % _STEP_RECORDS == 0:
                yield []
        batch = []
        size = 0
        for value in snapshot.documents():
            batch.append(_decode(value))
            size += len(value)
            if size >= _STEP_BYTES:
                yield batch
                batch = []
                size = 0
        yield batch


def _decode(value: bytes) -> Document:
    try:
        return msgspec.json.decode(value, type=Document)
    except (ValueError, msgspec.DecodeError) as error:
        raise CrawlstreamError(
            f"Cannot read a document ({error}). If a later release wrote it, upgrade crawlstream"
        ) from None
