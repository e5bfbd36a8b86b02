"""The blocking client."""

import contextlib
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import Any, Self, Unpack

import msgspec

from crawlstream.client import polling, submitting
from crawlstream.client.answers import Explanation, Status, current_status
from crawlstream.client.connection import Brokers, ClientConnection, KafkaProperties
from crawlstream.client.errors import warn_of_loss
from crawlstream.client.options import LiveOptions, Options, read_options
from crawlstream.client.polling import Poller, R
from crawlstream.client.seeds import SeedBuffer, SeedLike
from crawlstream.jobs import blocks, control, explain, retry
from crawlstream.jobs.control import Change
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import JobSpec, job_name
from crawlstream.schemas.records import Links, Page, Unfetched


class Job:
    """One job, from `Client.submit` or `Client.job`. It never stands for a later job of the same name."""

    def __init__(self, backend: ClientConnection, spec: JobSpec, offset: int = 0) -> None:
        self._backend = backend
        self._spec = spec
        self._offset = offset  # the job's progress before this offset includes all that was queued from here

    def __repr__(self) -> str:
        return f"<Job {self.name!r}>"

    @property
    def name(self) -> str:
        return self._spec.name

    def status(self) -> Status:
        """Its state and counts, with its busiest and sickest hosts."""
        with self._backend.session() as session:
            return current_status(session, self._spec)

    def wait(self, timeout: float | None = None) -> Status:
        """Until it has finished, or is cancelled or deleted. After `timeout` seconds it raises WaitTimeoutError."""
        [status] = self._end(timeout).items()
        return status

    def pages(self, *, follow: bool = False) -> Generator[Page, None, None]:
        """Each of its pages once, as they arrive, until it has finished. With `follow`, those of later runs too."""
        return self._records(Page, follow).items()

    def links(self, *, follow: bool = False) -> Generator[Links, None, None]:
        """As `pages`, for the links of each page that has any."""
        return self._records(Links, follow).items()

    def unfetched(self, *, follow: bool = False) -> Generator[Unfetched, None, None]:
        """As `pages`, for the URLs that ended without one."""
        return self._records(Unfetched, follow).items()

    def pause(self) -> bool:
        """Stops its requests, and keeps its queues. Returns whether that changed anything."""
        with self._session() as session:
            return control.pause(session, self.name)

    def resume(self) -> bool:
        """Lets it go on. Returns whether it was paused."""
        with self._session() as session:
            return control.resume(session, self.name)

    def cancel(self) -> bool:
        """Ends it for good: its queued URLs become unfetched. Returns whether that changed anything."""
        with self._session() as session:
            return control.cancel(session, self.name)

    def delete(self) -> None:
        """Ends it, and frees its state and its name. Its records stay in the output topics."""
        with self._session() as session:
            control.delete(session, self.name)

    def update(self, **options: Unpack[LiveOptions]) -> list[Change]:
        """Changes the options that are given."""
        checked = read_options(options)
        with self._session() as session:
            return control.update(session, self.name, checked)

    def retry(self, *, reasons: str | Iterable[str] = (), statuses: int | str | Iterable[int | str] = ()) -> int:
        """Queues failed URLs again, by default those of every passing kind of failure. Returns how many."""
        wanted = retry.choose_failures(_texts(reasons), _texts(statuses))
        with self._session() as session:
            retried = retry.retry(session, self.name, wanted, partial(warn_of_loss, self.name))
        self._offset = max(self._offset, retried.offset)
        return len(retried.retries)

    def explain(self, url: str) -> Explanation:
        """What became of a URL, why, and how it was found."""
        with self._session() as session:
            answer = explain.explain(session, self.name, str(url), on_step=self._backend.check)
        return msgspec.convert(answer, Explanation)

    def end_input(self) -> None:
        """Gives up on submissions that were cut off, so that it can finish without the rest of their seeds."""
        with self._session() as session:
            self._offset = max(self._offset, submitting.end_input(session, self._spec))

    def _own_rules(self) -> dict[str, Any]:
        """As they are now."""
        with self._session() as session:
            options = session.job(self.name).options
        return {"extract": options.extract, "rules": options.rules}

    def _end(self, timeout: float | None) -> Poller[Status]:
        return Poller(self._backend, polling.last_status(self._backend, self._spec, self._offset, timeout))

    def _records(self, kind: type[R], follow: bool) -> Poller[R]:
        return Poller(self._backend, polling.records(self._backend, self._spec, self._offset, kind, follow))

    @contextlib.contextmanager
    def _session(self) -> Iterator[Session]:
        """For the functions that find a job by its name."""
        with self._backend.session() as session:
            if session.job(self.name).id != self._spec.id:
                raise InputError(f"Another job has taken the name {self.name} since this one was looked up")
            yield session


class Client:
    """Submits, reads and controls the jobs of a running cluster. Threads may share it.

    What is not given comes from the CRAWLSTREAM_* variables and the defaults, as for the commands. `kafka_config` is
    a properties file, or a mapping of the same properties. It connects in `with`, or else on first use.
    """

    def __init__(
        self, brokers: Brokers = None, prefix: str | None = None, kafka_config: KafkaProperties = None
    ) -> None:
        self._backend = ClientConnection(brokers, prefix, kafka_config)

    def __enter__(self) -> Self:
        self._backend.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its connections and those of its iterators. Jobs go on."""
        self._backend.close()

    def submit(self, urls: SeedLike | Iterable[SeedLike], job: str | None = None, **options: Unpack[Options]) -> Job:
        """Starts a job, or adds seeds to one. It reads `urls` to their end, in constant memory, before it sends any.

        Without `job` the name is derived from the seeds and options. With no seeds it only defines the job.
        """
        name, checked = None if job is None else job_name(job), read_options(options)
        self._backend.connect()  # before a generator is used up
        with contextlib.closing(SeedBuffer(self._backend.check)) as spool:
            spool.extend(urls)
            return Job(self._backend, *submitting.submit(self._backend, spool, name, checked))

    def job(self, name: str) -> Job:
        """The job of this name, finished or not."""
        name = job_name(name)
        with self._backend.session() as session:
            return Job(self._backend, session.job(name))

    def jobs(self) -> list[Job]:
        """All that are not deleted, by name."""
        with self._backend.session() as session:
            session.catalog.sync()
            return [Job(self._backend, spec) for _, spec in sorted(session.catalog.current.copy().items())]

    def block(self, domain: str) -> bool:
        """Stops every request to a domain and its subdomains, in all jobs. Returns whether that changed anything."""
        domain = blocks.read_domain(str(domain))
        with self._backend.session(create=True) as session:
            return blocks.block(session, domain)

    def unblock(self, domain: str) -> bool:
        """Lifts a block. Returns whether there was one on just this domain."""
        domain = blocks.read_domain(str(domain))
        with self._backend.session() as session:
            return blocks.unblock(session, domain)

    def blocks(self) -> list[str]:
        """The blocked domains, in order."""
        with self._backend.session() as session:
            return [each.domain for each in blocks.read_blocks(session)]


def _texts(given: object) -> list[str]:
    return [str(each) for each in (given if isinstance(given, Iterable) and not isinstance(given, str) else [given])]
