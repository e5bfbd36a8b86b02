"""Submits jobs as `submit` does, without the cost of a process for each."""

import uuid

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.jobs import definition
from crawlstream.jobs.submission import Submission
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.options import check_options
from crawlstream.schemas.records import Seed
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.setup import open_crawl


def new_name(start):
    return f"{start}-{uuid.uuid4().hex[:8]}"


class Submitter:
    """Creates a prefix's topics, and defines jobs and writes seeds there."""

    def __init__(self, brokers, prefix, partitions=4, config=None):
        self.cluster = Cluster(brokers, prefix, config)
        self.cluster.connect(60)
        self.manifest = open_crawl(self.cluster, Settings(partitions=partitions))
        self.partitioner = Partitioner(self.manifest)
        self.catalog = Catalog(self.cluster)

    def define(self, name, **options):
        self.catalog.sync()
        options = check_options(options)
        if name in self.catalog.current:
            return definition.amend(self.catalog, self.catalog.current[name], options, begun=True)
        # Tests count and time requests, so only those that want sitemaps get the guess at /sitemap.xml.
        return definition.create(self.catalog, name, {"sitemaps": False} | options)

    def submit(self, name, seeds, **options):
        spec = self.define(name, **options)
        with Submission(self.cluster, self.partitioner, spec, new_name("input")) as submission:
            list(submission.write(Seed(seed) if isinstance(seed, str) else seed for seed in seeds))
        return spec
