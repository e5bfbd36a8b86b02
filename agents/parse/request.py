"""What is to be read from one response. It is sent as MessagePack if a child process does the reading."""

import msgspec

# The parts of the work that have a time limit. Each field and follow of the rules is a part too, numbered from 0.
PAGE = -1  # the tree, links and text, or the whole of a PDF or DOCX file
CONTENT = -2  # the Markdown, its metadata and its chunks


class ReadOptions(msgspec.Struct, frozen=True, array_like=True):
    """Which outputs a job wants for the pages of one site."""

    token: str = ""  # the job's lower-case robots token
    text: bool = False
    link_text: bool = False  # `Document.links`
    anchors: bool = False
    follow_links: bool = True
    markdown: bool = False
    chunk_size: int | None = None  # None for no chunks
    content: str | None = None  # CSS
    drop: str | None = None  # CSS
    track: bool = False  # `Document.context` and `Document.is_outage`
    ignore_nofollow: bool = False
    hash_routes: bool = False  # links keep theirs

    @property
    def wants_content(self) -> bool:
        return self.markdown or self.chunk_size is not None


class ReadRequest(msgspec.Struct, array_like=True):
    """One response, and what to read from it. `Source` explains the fields that describe the response."""

    url: str
    status: int
    headers: dict[str, str]
    body: bytes
    options: ReadOptions
    cut: bool = False
    media_type: tuple[str | None, str | None] | None = None
    is_costly: bool = False  # even its links and text could take long
    rules: list[tuple[str, bytes]] = []  # each rule's name in error messages, and the rule as MessagePack
    page_seconds: float = 0  # the CPU time that PAGE may take in a child process
    cpu_seconds: float = 0  # the same for CONTENT, and for all the rules together
    failed_parts: dict[int, str] = {}  # the parts that ended an earlier process, each with the cause
    skip_from: int | None = None  # the rules' parts from this number on are not tried
    request_body: bytes | None = None  # of the POST that gave the response
    identity: bytes = b""  # the `Task.identity` of that POST, or of one that redirected here

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300
