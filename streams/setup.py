"""What every process does before it works with a crawl: topics, then the manifest."""

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.manifest import Manifest, check_manifest, new_manifest
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader
from crawlstream.streams.topics import ensure_topics
from crawlstream.streams.writer import append


def open_crawl(cluster: Cluster, settings: Settings, *, create: bool = True) -> Manifest:
    partitions = ensure_topics(cluster, settings, create=create)
    tp = cluster.names.manifest, 0
    end = cluster.end_offsets([tp])[tp]
    if not end:
        end = append(cluster, [(tp, b"manifest", new_manifest(partitions))])[tp] + 1
    with Reader(cluster) as reader:
        reader.add({tp: 0})
        # Processes that start together may each write one. The first counts.
        for record in reader.read_to({tp: end}):
            return check_manifest(record.value() or b"", tp[0], partitions)
    raise CrawlstreamError(f"The manifest was deleted from {tp[0]}: use another --prefix")
