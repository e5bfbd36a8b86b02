"""What every order and question needs of a cluster."""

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
    """The functions that take one block, and print nothing."""

    def __init__(self, cluster: Cluster, manifest: Manifest, catalog: Catalog | None = None) -> None:
        self.cluster = cluster
        self.partitions = manifest.partitions
        self.catalog = catalog or Catalog(cluster)
        self._manifest = manifest

    @cached_property
    def partitioner(self) -> Partitioner:
        return Partitioner(self._manifest)

    def job(self, name: str) -> JobSpec:
        """As it is now."""
        self.catalog.sync()
        return definition.find(self.catalog, name)

    def define(self, name: str, options: Mapping[str, Any]) -> JobSpec:
        """Creates the job, or changes those of its options that are given."""
        self.catalog.sync()
        if (spec := self.catalog.current.get(name)) is None:
            return definition.create(self.catalog, name, options)
        [totals] = read_totals(self.cluster, self.partitions, [spec])
        return definition.amend(self.catalog, spec, options, begun=totals.run > 0)
