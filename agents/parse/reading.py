"""Reads one response from start to end. It is parsed once, and that tree gives its links, text, Markdown and fields."""

import logging
from collections.abc import Callable

from crawlstream.agents.parse import dom, files
from crawlstream.agents.parse.content.chunks import split_into_chunks
from crawlstream.agents.parse.document import Document, add_links
from crawlstream.agents.parse.main_document import FileDocument, HtmlDocument, MainDocument, TextDocument
from crawlstream.agents.parse.obstacles import find_obstacle
from crawlstream.agents.parse.page_tags import PageTags, read_tags
from crawlstream.agents.parse.request import CONTENT, PAGE, ReadRequest
from crawlstream.agents.parse.rules.apply import apply_rules
from crawlstream.agents.parse.rules.limits import cpu_timer_paused
from crawlstream.agents.parse.source import Source
from crawlstream.agents.parse.text import MAX_TEXT_CHARS, has_nested_links, link_texts, mark_line_breaks, page_text
from crawlstream.agents.parse.tracking.marking import make_context, read_page_lines
from crawlstream.agents.parse.tracking.outage import is_outage_page, is_outage_text

log = logging.getLogger(__name__)


def read_request(request: ReadRequest, start_part: Callable[[int], None] = lambda part: None) -> Document:
    """Reads in this process, with no limit of its own on time. `PageReader` decides where that is safe.

    `start_part` is told of each part of the work before it begins. What goes wrong is in the document's `errors`, and
    only MemoryError is raised.
    """
    document = Document(request.body, failed=bool(request.failed_parts) or request.skip_from is not None)
    try:
        start_part(PAGE)
        source = Source(
            request.url,
            request.headers,
            request.body,
            cut=request.cut,
            media_type=request.media_type,
            hash_routes=request.options.hash_routes,
            only_start=request.failed_parts.get(PAGE),
        )
        main = _read_page(document, source, request)
        if request.options.wants_content and request.is_success and main.exists:
            start_part(CONTENT)
            page_lines = read_page_lines(source, request)
            _add_content(document, main, request)
            if page_lines and document.markdown:
                document.context = make_context(page_lines, document.markdown, request.options)
        if request.rules:
            apply_rules(document, source, main, request, start_part)
        document.errors += main.errors
    except MemoryError:
        raise
    except Exception as error:  # one page must not stop a worker
        log.exception("The page at %s could not be read", request.url)
        document.errors.append(f"the page could not be read: {type(error).__name__}")
        document.failed = True
    if document.truncated:
        document.truncated = list(dict.fromkeys(document.truncated))
    return document


def _read_page(document: Document, source: Source, request: ReadRequest) -> MainDocument:
    """Reads what every job gets. Returns the main content, which is found only when it is asked for."""
    document.content_type = source.content_type
    document.encoding = source.encoding
    if source.tree is not None:
        return _read_html(document, source, source.tree, request)
    document.obstacle = find_obstacle(None, request.status, request.headers, request.url, None)
    if request.options.track and request.is_success:
        document.is_outage = is_outage_text(source)
    tags = PageTags()
    main = MainDocument()
    if source.is_plain_text and source.body:
        main = TextDocument(source)
    elif kind := files.file_kind(source.content_type, source.body, source.url):
        if cause := request.failed_parts.get(PAGE):
            document.errors.append(f"the {kind.upper()} file could not be read: {cause}")
        else:
            main = _read_file(document, source, kind, tags)
    if request.options.text and main.exists:
        document.set_text(main.text)
    add_links(document, source, tags, request.options)
    return main


def _read_html(document: Document, source: Source, tree: dom.Tree, request: ReadRequest) -> MainDocument:
    options = request.options
    main = HtmlDocument(source, tree, options, has_rules=bool(request.rules))
    if source.problem:
        document.errors.append(f"the page was read only in part: {source.problem}")
        document.truncated += ("text", "links") if options.text else ("links",)
        if options.markdown:
            document.truncated.append("markdown")

    needs_marks = options.text or options.anchors or (options.link_text and has_nested_links(tree))
    if needs_marks and (request.rules or options.wants_content):
        tree = dom.copy_of(tree)  # the marks change it
    tags = read_tags(tree, options.token, len(source.body))
    if tags.title is not None:
        document.set_title(tags.title)
    document.obstacle = find_obstacle(tree, request.status, request.headers, request.url, document.title)
    if options.track and request.is_success:
        document.is_outage = is_outage_page(tree, document.title)
    if needs_marks:
        mark_line_breaks(tree)
    elif options.link_text:
        _replace_links_by_texts(tags, tree)
    if options.text:
        document.set_text(page_text(tree))
    add_links(document, source, tags, options)
    return main


def _replace_links_by_texts(tags: PageTags, tree: dom.Tree) -> None:
    links = [node for _, _, node in tags.references if isinstance(node, dom.Element)]
    texts = iter(link_texts(tree, links))
    tags.references = [(href, rel, None if node is None else next(texts)) for href, rel, node in tags.references]


def _read_file(document: Document, source: Source, kind: str, tags: PageTags) -> MainDocument:
    with cpu_timer_paused():
        files.load_libraries(kind)
    content = files.read_file(kind, source.body, cut=source.cut, url=source.url)
    if content.title:
        document.set_title(content.title)
    tags.references = [(href, None, text) for href, text in content.links]
    document.truncated += content.truncated
    document.errors += content.errors
    return FileDocument(content)


def _add_content(document: Document, main: MainDocument, request: ReadRequest) -> None:
    options = request.options
    if cause := request.failed_parts.get(CONTENT):
        document.errors.append(f"the main content could not be read: {cause}")
        return
    metadata = main.metadata
    document.author = metadata.author
    document.description = metadata.description
    document.published_at = metadata.published_at
    document.language = main.language
    markdown = main.markdown[:MAX_TEXT_CHARS]
    if options.markdown:
        document.markdown = markdown
    if options.chunk_size is not None:
        document.chunks = split_into_chunks(markdown, request.url, options.chunk_size)
    if len(main.markdown) > MAX_TEXT_CHARS:
        document.truncated += [name for name in ("markdown", "chunks") if getattr(document, name)]
