"""What all of a worker's partitions share."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crawlstream.agents.access.crowd import Crowd
from crawlstream.agents.fetch.access.client import Sender
from crawlstream.agents.fetch.access.secrets import SecretStore
from crawlstream.agents.fetch.browser.renderer import Renderer
from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.jobs.job import Jobs
from crawlstream.agents.parse.robots.cache import RulesCache
from crawlstream.agents.policies.outage import Outage
from crawlstream.agents.shared.limits import Limits
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.stages.dispatch import Dispatcher
from crawlstream.agents.stages.render import Rendering
from crawlstream.agents.stages.subrequests import AsideRobots
from crawlstream.agents.telemetry.telemetry import Telemetry
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins


@dataclass
class Services:
    cluster: Cluster
    partitioner: Partitioner
    jobs: Jobs
    fetcher: Fetcher
    dispatcher: Dispatcher
    only_job: str | None = None  # the other jobs stay still
    rules: RulesCache = field(default_factory=RulesCache)
    parsers: Executor = field(default_factory=lambda: ThreadPoolExecutor(2, "parse"))
    redis: RedisLink = field(default_factory=lambda: RedisLink(None, ""))
    outage: Outage = field(default_factory=Outage)
    worker: str = ""  # its name in reports
    telemetry: Telemetry = field(default_factory=Telemetry)
    plugins: "Plugins | None" = None
    vault: SecretStore = field(default_factory=SecretStore)
    renderer: Renderer = field(default_factory=lambda: Renderer(Settings.render_tabs))
    # Apart from `parsers`, so that one job's slow rule holds up no job without rules.
    extractors: Executor = field(default_factory=lambda: ThreadPoolExecutor(2, "extract"))
    crowd: Crowd = field(default_factory=lambda: Crowd(Settings.render_tabs))
    limits: Limits = field(init=False)
    sender: Sender = field(init=False)
    rendering: Rendering = field(init=False)

    def __post_init__(self) -> None:
        self.limits = Limits(self.redis)
        self.sender = Sender(self.fetcher, self.vault, self.partitioner)
        self.rendering = Rendering(self.renderer, self.sender, AsideRobots(self.rules))
        self.jobs.watchers.add(lambda job: self.limits.rebook())
