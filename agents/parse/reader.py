"""Reads a job's responses: in this process if that is sure to be cheap, and otherwise in a child, under limits."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from crawlstream.agents.parse import files, mime, processes
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import CONTENT, PAGE, ReadOptions, ReadRequest
from crawlstream.agents.parse.rules.rule_set import RuleSet
from crawlstream.agents.parse.source import is_cheap_to_parse, is_html
from crawlstream.schemas.domain_tables import covering_names
from crawlstream.schemas.hash_routes import RenderedSites
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.urls import hostname_of

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 3
_FILE_SECONDS = 30.0


def page_cpu_limit(body_bytes: int) -> float:
    """The seconds that a page's tree, links and text may take: 1, and 1 more for each MiB, up to 20."""
    return min(1 + body_bytes // 2**20, 20)


def cpu_limit(body_bytes: int) -> float:
    """The seconds that its main content may take, and its rules too: 3, and 5 more for each MiB, up to 20."""
    return min(3 + 5 * body_bytes // 2**20, 20)


class PageReader:
    """Reads responses as one job's options say. The parse stage, `try` and `extract` use it, from any thread."""

    def __init__(self, options: JobOptions, token: str = "", *, want_anchors: bool = False) -> None:
        keep = options.keep
        tracks_content = options.tracks and not options.track_only
        self._rendered_sites = RenderedSites(options)
        self._options = ReadOptions(
            token,
            text="text" in keep or options.duplicates == "near",
            link_text="links" in keep,
            anchors=want_anchors,
            follow_links=options.follow_links,
            markdown="markdown" in keep or tracks_content,
            chunk_size=options.chunk_size if "chunks" in keep or tracks_content else None,
            content=options.content,
            drop=options.drop,
            track=options.tracks,
            hash_routes=self._rendered_sites.has_any,
            ignore_nofollow=options.ignore_nofollow,
        )
        tables = [table for table in options.domains if table.content is not None or table.drop is not None]
        self._tables = {table.name: table for table in tables}
        self._rules = RuleSet(options.extract, options.rules) if options.extract or options.rules else None

    def start_process(self) -> None:
        """Starts a process now if most pages will need one, for a caller that is about to wait for its first page."""
        if self._rules or self._options.wants_content:
            with suppress(OSError):
                processes.start()

    def has_slow_work(self, url: str) -> bool:
        """Whether the job asks for more from this URL than its links and text."""
        return self._options.wants_content or (self._rules is not None and self._rules.may_apply(url))

    def request(
        self,
        url: str,
        status: int,
        headers: dict[str, str],
        body: bytes,
        *,
        cut: bool = False,
        stored_as: tuple[str, str | None] | None = None,
    ) -> ReadRequest:
        """`stored_as` is the type and encoding that a crawl found for a stored body."""
        options = self._options_for(url) if self._tables else self._options
        request = ReadRequest(url, status, headers, body, options, cut, stored_as or mime.media_type(headers, body))
        request.is_costly = _is_costly(request)
        return request

    def read(self, request: ReadRequest) -> Document:
        """It never raises: what goes wrong is in the document's `errors`.

        It blocks if the job `has_slow_work` or the request `is_costly`.
        """
        errors: list[str] = []
        if self._rules and request.is_success:
            request.rules, errors = self._rules.matching(request.url)
        if request.rules or (request.options.wants_content and request.is_success) or request.is_costly:
            document = _read_in_process(request)
        else:
            document = read_request(request)
        document.errors += errors
        if request.options.hash_routes:  # the job may render only some sites
            page_url = self._rendered_sites.page_url
            document.follow = list(dict.fromkeys(map(page_url, document.follow)))
            document.anchors = [(page_url(url), text, method) for url, text, method in document.anchors]
            for each in document.requests:
                each.url = page_url(each.url)
        return document

    def _options_for(self, url: str) -> ReadOptions:
        options = self._options
        for name in covering_names(hostname_of(url), self._tables):
            table = self._tables[name]
            if table.content is not None:
                options = replace(options, content=table.content or None)
            if table.drop is not None:
                options = replace(options, drop=table.drop or None)
        return options


def _is_costly(request: ReadRequest) -> bool:
    body = request.body
    content_type = _content_type(request)
    if is_html(content_type, body):
        return not is_cheap_to_parse(body)
    return files.file_kind(content_type, body, request.url) is not None


def _content_type(request: ReadRequest) -> str | None:
    return request.media_type[0] if request.media_type else None


def _read_in_process(request: ReadRequest) -> Document:
    size = len(request.body)
    request.page_seconds = page_cpu_limit(size) if is_html(_content_type(request), request.body) else _FILE_SECONDS
    request.cpu_seconds = cpu_limit(size)
    try:
        return _run_with_retries(request)
    except processes.ProcessEndedError as error:
        if error.part == PAGE:  # even its start ends a process, so the worker must not try it
            errors = [f"the page could not be read: {error}"]
            return Document(request.body, _content_type(request), truncated=["links"], errors=errors, failed=True)
        cause = str(error)
    except OSError as error:
        cause = str(error)
    except Exception as error:  # one page must not stop a worker
        log.exception("The page at %s could not be read in a child process", request.url)
        cause = type(error).__name__
    document = read_request(replace(request, rules=[], failed_parts={PAGE: cause, CONTENT: cause}))
    if request.rules:
        document.errors.append(f"the rules could not be applied: {cause}")
    return document


def _run_with_retries(request: ReadRequest) -> Document:
    """A part that ends its process costs only itself: the next process leaves it out."""
    for _ in range(_MAX_ATTEMPTS):
        try:
            return processes.run(request)
        except processes.ProcessEndedError as error:
            if error.part is not None:
                request.failed_parts[error.part] = str(error)
    request.skip_from = max([0, *request.failed_parts])
    return processes.run(request)
