"""The names of a crawl's topics, consumer groups and transactional ids."""

from crawlstream.streams.topology import Topology

SEEN = "seen"
FRONTIER = "frontier"
HOSTS = "hosts"
TABLES = (SEEN, FRONTIER, HOSTS)


class Names:
    """The Kafka names that follow from one `--prefix`. Crawls with different prefixes can share a cluster."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.seeds = f"{prefix}.seeds"
        self.pages = f"{prefix}.pages"
        self.links = f"{prefix}.links"
        self.unfetched = f"{prefix}.unfetched"
        self.changes = f"{prefix}.changes"
        self.documents = f"{prefix}.documents"
        self.events = f"{prefix}.events"
        self.urls = f"{prefix}.urls"
        self.progress = f"{prefix}.progress"
        self.status = f"{prefix}.status"
        self.jobs = f"{prefix}.jobs"
        self.manifest = f"{prefix}.manifest"
        self.changelogs = {table: f"{prefix}.{table}-changelog" for table in TABLES}

        self.outputs = (self.pages, self.links, self.unfetched)
        self.change_outputs = (self.changes, self.documents)  # they need not exist until a job has --track
        self.internal_inputs = (self.urls, self.progress)
        self.inputs = (self.seeds, *self.internal_inputs)

        self.group = f"{prefix}.workers"
        self.reader_group = f"{prefix}.readers"  # never joined, but librdkafka wants a name

        self.topology = Topology(
            group=self.group,
            writer="partition",
            inputs=self.inputs,
            outputs=(*self.outputs, self.events, self.status),
            changelogs=self.changelogs,
            offsets_table=HOSTS,
            optional_outputs=self.change_outputs,
            trimmed_inputs=self.internal_inputs,
        )

    def transactional_id(self, writer: str) -> str:
        return f"{self.prefix}.{writer}"
