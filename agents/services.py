"""What all of a worker's partitions share."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field

from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.jobs.job import Jobs
from crawlstream.agents.robots.cache import RulesCache
from crawlstream.agents.schedule.dispatcher import Dispatcher
from crawlstream.schemas.manifest import Placement
from crawlstream.streams.cluster import Cluster


@dataclass
class Services:
    cluster: Cluster
    placement: Placement
    jobs: Jobs
    fetcher: Fetcher
    dispatcher: Dispatcher
    only_job: str | None = None  # the other jobs stay still
    rules: RulesCache = field(default_factory=RulesCache)
    parsers: Executor = field(default_factory=lambda: ThreadPoolExecutor(2, "parse"))
