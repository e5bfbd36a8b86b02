"""What all of a worker's partitions share."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field

from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.jobs.job import Jobs
from crawlstream.agents.limits.limits import Limits
from crawlstream.agents.limits.redis import SharedRedis
from crawlstream.agents.robots.cache import RulesCache
from crawlstream.agents.schedule.dispatcher import Dispatcher
from crawlstream.agents.schedule.outage import Outage
from crawlstream.agents.telemetry.telemetry import Telemetry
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
    redis: SharedRedis = field(default_factory=lambda: SharedRedis(None, ""))
    outage: Outage = field(default_factory=Outage)
    worker: str = ""  # its name in reports
    telemetry: Telemetry = field(default_factory=Telemetry)
    limits: Limits = field(init=False)

    def __post_init__(self) -> None:
        self.limits = Limits(self.redis)
        self.jobs.watchers.add(lambda job: self.limits.rebook())
