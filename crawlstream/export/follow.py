"""Exports a topic to rolling files, as a member of a consumer group, until it is told to stop."""

import time
from collections.abc import Callable

from confluent_kafka import KafkaException

from crawlstream.export.folder import Folder
from crawlstream.export.member import Member, RejoinError, is_lasting
from crawlstream.export.request import Request, Rolling
from crawlstream.export.source import Source
from crawlstream.jobs.session import Session
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import describe_error

_POLL_SECONDS, _PAUSE_SECONDS = 0.1, 0.5


class Follower:
    """`say` gets what happens, and `show` the progress."""

    def __init__(
        self,
        session: Session,
        request: Request,
        rolling: Rolling,
        say: Callable[[str], None],
        show: Callable[[str], None],
    ) -> None:
        self.records = self.files = 0
        self._rolling = rolling
        self._say = say
        self._show = show
        prefix, selection = session.cluster.names.prefix, request.selection
        options = {
            "--prefix": prefix,
            "--topic": request.kind,
            "--job": request.job,
            "--domain": selection.domain,
            "--since": selection.since.isoformat() if selection.since else None,
            "--until": selection.until.isoformat() if selection.until else None,
            "--group": rolling.group,
        }
        self._folder = folder = Folder(request.target, options, self._generation(session, request.job))
        group = f"{prefix}.export.{rolling.group or folder.charter.id}"
        self._source = Source(session, request, group, folder.charter.generation, say)

    def run(self, stopped: Callable[[], bool]) -> None:
        source, folder = self._source, self._folder
        start = "Going on with" if folder.begun else "Following"
        self._say(f"{start} {source.topic} into {folder.finished('*')}, as the group {source.group}.")
        while not stopped():
            try:
                with Member(source, folder, self._rolling, self._finished, self._say) as member:
                    self._stay(member, stopped)
            except (RejoinError, KafkaException) as error:
                if isinstance(error, KafkaException) and is_lasting(error):
                    raise
                cause = f"Kafka failed: {describe_error(error)}" if isinstance(error, KafkaException) else error
                self._say(f"{cause}. {'The next start goes' if stopped() else 'Going'} on from the last finished file.")
                time.sleep(_PAUSE_SECONDS)
        source.screen.summarize()

    def _stay(self, member: Member, stopped: Callable[[], bool]) -> None:
        while not stopped():
            member.step(_POLL_SECONDS)
            done = f"{counted(self.records, 'record')} in {counted(self.files, 'finished file')}"
            self._show(f"{done}, {member.waiting:,} in the next" if member.marks else f"{done}; waiting for partitions")

    def _finished(self, token: str, count: int | None) -> None:
        path = self._folder.finished(token)
        if count is None:
            self._say(f"Finished {path}, which an earlier follower wrote.")
        else:
            self.records, self.files = self.records + count, self.files + 1
            self._say(f"Finished {path}, with {counted(count, 'record')}.")

    def _generation(self, session: Session, job: str | None) -> int:
        if job is None:
            return 1
        catalog = session.catalog
        catalog.sync()
        if job not in catalog.current:
            self._say(f"There is no job named {job} now. Waiting for its records.")
        return (catalog.current.get(job) or catalog.new_spec(job, JobOptions())).generation
