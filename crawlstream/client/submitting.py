"""Defines a job and sends its seeds, as `crawlstream submit` does."""

import logging
import os
from collections.abc import Mapping
from typing import Any

from crawlstream.client.connection import ClientConnection
from crawlstream.jobs import definition
from crawlstream.jobs.seeds import SeedInput
from crawlstream.jobs.session import Session
from crawlstream.jobs.submission import Submission
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.units import counted

log = logging.getLogger(__name__)

_SEEDS_THAT_FIT_ONE_TRANSACTION = 200


def submit(
    connection: ClientConnection, seeds: SeedInput, name: str | None, options: Mapping[str, Any]
) -> tuple[JobSpec, int]:
    """Defines the job and writes its seeds. Returns the job, and the `Submission.offset` to wait for."""
    summary = seeds.scan(lambda problem: None)
    if not (name or summary.count):
        raise InputError("Give a URL, or a job's name to define a job with no seeds")
    name = definition.choose_name(name, summary, options)
    with connection.session(create=True) as session:
        spec = session.define(name, options)
        if not summary.count:
            return spec, 0
        invalid = summary.count - summary.valid
        if invalid:
            log.warning("%s: %s not valid, and will be unfetched as invalid_seed", name, _seeds_are(invalid))
        # A few seeds leave nothing to resume, and two callers with the same ones must not fence each other.
        hold = summary.fingerprint if summary.count > _SEEDS_THAT_FIT_ONE_TRANSACTION else os.urandom(16).hex()
        with Submission(session.cluster, session.partitioner, spec, hold) as submission:
            if submission.totals.holds.keys() - {hold}:
                log.warning("%s has another open submission. If that was cut off, end_input() lets it finish", name)
            for count in submission.write(seeds.read()):
                session.catalog.sync()
                state = session.catalog.state_of(spec)
                if state in ENDS:
                    raise CrawlstreamError(f"The job was {state}, after {counted(count, 'seed')}")
        return spec, submission.offset


def end_input(session: Session, spec: JobSpec) -> int:
    """Abandons the job's open submissions. Returns the `Submission.offset` to wait for."""
    with Submission(session.cluster, session.partitioner, spec, os.urandom(16).hex()) as submission:
        submission.close_other_holds()
    return submission.offset


def _seeds_are(count: int) -> str:
    return f"{counted(count, 'seed')} {'is' if count == 1 else 'are'}"
