"""The connection to a crawl that the operations in this package take as their first argument."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.jobs import definition
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.streams.cluster import Cluster


class Session:
    """A connected cluster, with the crawl's partitioning and its catalog of jobs.

    The commands, the clients and the dashboard each make one. Functions that take a session block, and leave printing
    to their caller, apart from `display.wait_for`.
    """

    def __init__(self, cluster: Cluster, manifest: Manifest, catalog: Catalog | None = None) -> None:
        self.cluster = cluster
        self.partitions = manifest.partitions
        self.catalog = catalog or Catalog(cluster)
        self._manifest = manifest

    @cached_property
    def partitioner(self) -> Partitioner:
        return Partitioner(self._manifest)

    def job(self, name: str) -> JobSpec:
        """Returns the current definition of the named job, or raises InputError."""
        self.catalog.sync()
        return definition.find(self.catalog, name)

    def define(self, name: str, options: Mapping[str, Any]) -> JobSpec:
        """Creates the job, or changes those of its options that are given."""
        self.catalog.sync()
        spec = self.catalog.current.get(name)
        if spec is None:
            return definition.create(self.catalog, name, options)
        [totals] = read_totals(self.cluster, self.partitions, [spec])
        return definition.amend(self.catalog, spec, options, begun=totals.run > 0)
