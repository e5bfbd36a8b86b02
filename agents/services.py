"""What all of a worker's partitions share."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crawlstream.agents.access.asides import AsideRobots
from crawlstream.agents.access.crowd import Crowd
from crawlstream.agents.access.rendering import Rendering
from crawlstream.agents.access.sender import Sender
from crawlstream.agents.access.vault import Vault
from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.jobs.job import Jobs
from crawlstream.agents.limits.limits import Limits
from crawlstream.agents.limits.redis import SharedRedis
from crawlstream.agents.render.renderer import Renderer
from crawlstream.agents.robots.cache import RulesCache
from crawlstream.agents.schedule.dispatcher import Dispatcher
from crawlstream.agents.schedule.outage import Outage
from crawlstream.agents.telemetry.telemetry import Telemetry
from crawlstream.schemas.manifest import Placement
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins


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
    plugins: "Plugins | None" = None
    vault: Vault = field(default_factory=Vault)
    renderer: Renderer = field(default_factory=lambda: Renderer(Settings.render_tabs))
    # Apart from `parsers`, so that one job's slow rule holds up no job without rules.
    extractors: Executor = field(default_factory=lambda: ThreadPoolExecutor(2, "extract"))
    crowd: Crowd = field(default_factory=lambda: Crowd(Settings.render_tabs))
    limits: Limits = field(init=False)
    sender: Sender = field(init=False)
    rendering: Rendering = field(init=False)

    def __post_init__(self) -> None:
        self.limits = Limits(self.redis)
        self.sender = Sender(self.fetcher, self.vault, self.placement)
        self.rendering = Rendering(self.renderer, self.sender, AsideRobots(self.rules))
        self.jobs.watchers.add(lambda job: self.limits.rebook())
