"""The client for asyncio: the blocking one, on threads."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar, Unpack

from crawlstream.client import submitting
from crawlstream.client.answers import Explanation, Status
from crawlstream.client.blocking import Client, Job
from crawlstream.client.connection import ABANDONED, Brokers, KafkaProperties
from crawlstream.client.options import LiveOptions, Options, read_options
from crawlstream.client.polling import Poller
from crawlstream.client.seeds import SeedBuffer, SeedLike
from crawlstream.jobs.control import Change
from crawlstream.schemas.jobs import job_name
from crawlstream.schemas.records import Links, Page, Unfetched

T = TypeVar("T")

# Each opens connections of its own. Iterators and `wait`, which may never end, do not count.
_CALLS_AT_ONCE = 16


async def _call(turns: asyncio.Semaphore, work: Callable[[], T]) -> T:
    async with turns:
        with BackgroundThread() as lane:
            return await lane.run(work)


class AsyncJob:
    """As `Job`, from `AsyncClient.submit` or `AsyncClient.job`."""

    def __init__(self, job: Job, turns: asyncio.Semaphore) -> None:
        self._job = job
        self._turns = turns

    def __repr__(self) -> str:
        return f"<AsyncJob {self.name!r}>"

    @property
    def name(self) -> str:
        return self._job.name

    async def status(self) -> Status:
        """Its state and counts, with its busiest and sickest hosts."""
        return await _call(self._turns, self._job.status)

    async def wait(self, timeout: float | None = None) -> Status:
        """Until it has finished, or is cancelled or deleted. After `timeout` seconds it raises WaitTimeoutError."""
        [status] = [each async for each in items_of(self._job._end(timeout))]
        return status

    def pages(self, *, follow: bool = False) -> AsyncGenerator[Page, None]:
        """Each of its pages once, as they arrive, until it has finished. With `follow`, those of later runs too."""
        return items_of(self._job._records(Page, follow))

    def links(self, *, follow: bool = False) -> AsyncGenerator[Links, None]:
        """As `pages`, for the links of each page that has any."""
        return items_of(self._job._records(Links, follow))

    def unfetched(self, *, follow: bool = False) -> AsyncGenerator[Unfetched, None]:
        """As `pages`, for the URLs that ended without one."""
        return items_of(self._job._records(Unfetched, follow))

    async def pause(self) -> bool:
        """Stops its requests, and keeps its queues. Returns whether that changed anything."""
        return await _call(self._turns, self._job.pause)

    async def resume(self) -> bool:
        """Lets it go on. Returns whether it was paused."""
        return await _call(self._turns, self._job.resume)

    async def cancel(self) -> bool:
        """Ends it for good: its queued URLs become unfetched. Returns whether that changed anything."""
        return await _call(self._turns, self._job.cancel)

    async def delete(self) -> None:
        """Ends it, and frees its state and its name. Its records stay in the output topics."""
        await _call(self._turns, self._job.delete)

    async def update(self, **options: Unpack[LiveOptions]) -> list[Change]:
        """Changes the options that are given."""
        return await _call(self._turns, lambda: self._job.update(**options))

    async def retry(self, *, reasons: str | Iterable[str] = (), statuses: int | str | Iterable[int | str] = ()) -> int:
        """Queues failed URLs again, by default those of every passing kind of failure. Returns how many."""
        return await _call(self._turns, lambda: self._job.retry(reasons=reasons, statuses=statuses))

    async def explain(self, url: str) -> Explanation:
        """What became of a URL, why, and how it was found."""
        return await _call(self._turns, lambda: self._job.explain(url))

    async def end_input(self) -> None:
        """Gives up on submissions that were cut off, so that it can finish without the rest of their seeds."""
        await _call(self._turns, self._job.end_input)


class AsyncClient:
    """As `Client`, for one event loop, which it never blocks."""

    def __init__(
        self, brokers: Brokers = None, prefix: str | None = None, kafka_config: KafkaProperties = None
    ) -> None:
        self._client = Client(brokers, prefix, kafka_config)
        self._backend = self._client._backend
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def __aenter__(self) -> Self:
        await _call(self._turns, self._client.__enter__)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Frees its connections and those of its iterators. Jobs go on."""
        with BackgroundThread(self._client.close) as lane:  # also if this call is cancelled before its work begins
            await lane.run(self._client.close)

    async def submit(
        self,
        urls: SeedLike | Iterable[SeedLike] | AsyncIterable[SeedLike],
        job: str | None = None,
        **options: Unpack[Options],
    ) -> AsyncJob:
        """As `Client.submit`. An iterable that is not asynchronous is read in another thread."""
        backend, spool = self._backend, SeedBuffer(self._backend.check)
        with BackgroundThread(spool.close) as lane:
            name, checked = None if job is None else job_name(job), await lane.run(lambda: read_options(options))
            await lane.run(self._client.__enter__)  # before a generator is used up
            if isinstance(urls, AsyncIterable):
                async for item in urls:
                    backend.check()
                    if spool.add(item):
                        await lane.run(spool.flush)
            else:
                await lane.run(lambda: spool.extend(urls))
            async with self._turns:
                spec, offset = await lane.run(lambda: submitting.submit(backend, spool, name, checked))
        return AsyncJob(Job(backend, spec, offset), self._turns)

    async def job(self, name: str) -> AsyncJob:
        """The job of this name, finished or not."""
        return AsyncJob(await _call(self._turns, lambda: self._client.job(name)), self._turns)

    async def jobs(self) -> list[AsyncJob]:
        """All that are not deleted, by name."""
        return [AsyncJob(job, self._turns) for job in await _call(self._turns, self._client.jobs)]

    async def block(self, domain: str) -> bool:
        """Stops every request to a domain and its subdomains, in all jobs. Returns whether that changed anything."""
        return await _call(self._turns, lambda: self._client.block(domain))

    async def unblock(self, domain: str) -> bool:
        """Lifts a block. Returns whether there was one on just this domain."""
        return await _call(self._turns, lambda: self._client.unblock(domain))

    async def blocks(self) -> list[str]:
        """The blocked domains, in order."""
        return await _call(self._turns, self._client.blocks)


class BackgroundThread:
    """One thread. Leaving it never waits: the work stops at its next step, and then `clean_up` runs there."""

    def __init__(self, clean_up: Callable[[], None] | None = None) -> None:
        self._clean_up = clean_up
        self._thread = ThreadPoolExecutor(1, "crawlstream-client")
        self._left = threading.Event()
        self._context = contextvars.copy_context()
        self._context.run(ABANDONED.set, self._left)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        if self._clean_up:
            with contextlib.suppress(RuntimeError):  # Python is exiting
                self._thread.submit(self._clean_up)
        self._thread.shutdown(wait=False)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._context.run, work))


async def items_of(feed: Poller[T]) -> AsyncGenerator[T, None]:
    with BackgroundThread(feed.close) as lane:
        while (batch := await lane.run(feed.take)) is not None:
            for item in batch:
                yield item
