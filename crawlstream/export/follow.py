"""Exports a topic to rolling files, as a member of a consumer group, until it is told to stop."""

import time
from collections.abc import Callable

from confluent_kafka import KafkaException

from crawlstream.export.folder import OutputFolder
from crawlstream.export.member import GroupMember, RejoinError, is_permanent
from crawlstream.export.request import ExportRequest, FollowOptions
from crawlstream.export.source import TopicSource
from crawlstream.jobs.session import Session
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import describe_error
from crawlstream.streams.topics import ensure_change_topics

_POLL_SECONDS = 0.1
_REJOIN_SECONDS = 0.5


class Follower:
    """The loop of `export --follow`. It joins the consumer group, and joins again after any failure that may pass.

    `say` gets a message for each thing that happens, and `show` the line of progress.
    """

    def __init__(
        self,
        session: Session,
        request: ExportRequest,
        options: FollowOptions,
        say: Callable[[str], None],
        show: Callable[[str], None],
    ) -> None:
        self.records = 0
        self.files = 0
        self._options = options
        self._say = say
        self._show = show
        prefix = session.cluster.names.prefix
        selection = request.selection
        fixed_options = {
            "--prefix": prefix,
            "--topic": request.kind,
            "--job": request.job,
            "--domain": selection.domain,
            "--since": selection.since.isoformat() if selection.since else None,
            "--until": selection.until.isoformat() if selection.until else None,
            "--group": options.group,
        }
        generation = self._generation(session, request.job)
        if request.kind == "changes":
            ensure_change_topics(session.cluster)  # a follower may start before the first job with --track
            generation = 1  # a replay needs the changes of every crawl
        self._folder = OutputFolder(request.target, fixed_options, generation)
        manifest = self._folder.manifest
        group = f"{prefix}.export.{options.group or manifest.id}"
        self._source = TopicSource(session, request, group, manifest.generation, say)

    def run(self, stopped: Callable[[], bool]) -> None:
        source = self._source
        folder = self._folder
        start = "Going on with" if folder.begun else "Following"
        self._say(f"{start} {source.topic} into {folder.finished('*')}, as the group {source.group}.")
        while not stopped():
            try:
                with GroupMember(source, folder, self._options, self._on_file, self._say) as member:
                    self._consume(member, stopped)
            except (RejoinError, KafkaException) as error:
                if isinstance(error, KafkaException) and is_permanent(error):
                    raise
                cause = f"Kafka failed: {describe_error(error)}" if isinstance(error, KafkaException) else error
                self._say(f"{cause}. {'The next start goes' if stopped() else 'Going'} on from the last finished file.")
                time.sleep(_REJOIN_SECONDS)
        source.validator.summarize()

    def _consume(self, member: GroupMember, stopped: Callable[[], bool]) -> None:
        while not stopped():
            member.step(_POLL_SECONDS)
            done = f"{counted(self.records, 'record')} in {counted(self.files, 'finished file')}"
            if member.bookmarks:
                self._show(f"{done}, {member.waiting:,} in the next")
            else:
                self._show(f"{done}; waiting for partitions")

    def _on_file(self, token: str, count: int | None) -> None:
        path = self._folder.finished(token)
        if count is None:
            self._say(f"Finished {path}, which an earlier follower wrote.")
        else:
            self.records += count
            self.files += 1
            self._say(f"Finished {path}, with {counted(count, 'record')}.")

    def _generation(self, session: Session, job: str | None) -> int:
        if job is None:
            return 1
        catalog = session.catalog
        catalog.sync()
        if job not in catalog.current:
            self._say(f"There is no job named {job} now. Waiting for its records.")
        return (catalog.current.get(job) or catalog.new_spec(job, JobOptions())).generation
