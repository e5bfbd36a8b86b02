"""The names of a processor's topics, consumer group and transactional ids."""

from crawlstream.processors.definition import Processor
from crawlstream.streams.names import Names
from crawlstream.streams.topology import Topology

STATE = "state"


class ProcessorNames:
    """The Kafka names that follow from a crawl's prefix and a processor's declaration."""

    def __init__(self, crawl: Names, processor: Processor) -> None:
        prefix = crawl.prefix
        self.seeds = crawl.seeds
        self.input = f"{prefix}.{processor.reads}"
        self.outputs = {name: f"{prefix}.{name}" for name in processor.writes}
        self.failed = f"{prefix}.{processor.name}.failed"
        self.changelog = f"{prefix}.{processor.name}.{STATE}-changelog"
        self.topology = Topology(
            group=f"{prefix}.processor.{processor.name}",
            writer=f"processor.{processor.name}.partition",
            inputs=(self.input,),
            outputs=(*self.outputs.values(), self.failed, self.seeds),
            changelogs={STATE: self.changelog},
            offsets_table=STATE,
        )
