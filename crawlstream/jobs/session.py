"""What every order and question needs of a cluster."""

from functools import cached_property

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.jobs import definition
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Manifest, Placement
from crawlstream.streams.cluster import Cluster


class Session:
    """The functions that take one block, and print nothing."""

    def __init__(self, cluster: Cluster, manifest: Manifest, catalog: Catalog | None = None) -> None:
        self.cluster = cluster
        self.partitions = manifest.partitions
        self.catalog = catalog or Catalog(cluster)
        self._manifest = manifest

    @cached_property
    def placement(self) -> Placement:
        return Placement(self._manifest)

    def job(self, name: str) -> JobSpec:
        """As it is now."""
        self.catalog.sync()
        return definition.find(self.catalog, name)
