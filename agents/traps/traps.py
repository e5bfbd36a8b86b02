from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable


class Traps:
    def __init__(self, seen: StagedTable) -> None:
        self._seen = seen

    def judge(self, job: Job, domain: str, task: Task) -> str | None:
        return None

    def trail(self, job: Job, domain: str, task: Task, document: Document, duplicate: bool) -> bytes:
        return b""

    def learn(self, job: Job, domain: str, task: Task, document: Document, duplicate: bool, new: list[str]) -> None:
        pass

    def flush(self) -> None:
        pass
