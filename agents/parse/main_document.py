"""The main content of a page, a file or a plain text. Records and the rules `@markdown` and `@main_text` share it."""

from functools import cached_property

from crawlstream.agents.parse import dom, selectors
from crawlstream.agents.parse.content.language import detect_language
from crawlstream.agents.parse.content.main_content import find_main_content
from crawlstream.agents.parse.content.markdown import write_markdown
from crawlstream.agents.parse.content.metadata import Metadata, read_metadata
from crawlstream.agents.parse.dom import Element, Tree
from crawlstream.agents.parse.files import FileContent
from crawlstream.agents.parse.request import ReadOptions
from crawlstream.agents.parse.resolver import Resolver
from crawlstream.agents.parse.source import Source
from crawlstream.agents.parse.text import MAX_TEXT_CHARS, mark_line_breaks, page_text


class MainDocument:
    """That of a response which has none, such as an image. Each subclass finds a value when it is first asked for."""

    exists = False

    def __init__(self) -> None:
        self.errors: list[str] = []

    @cached_property
    def text(self) -> str:
        return ""

    @cached_property
    def markdown(self) -> str:
        return self.text

    @cached_property
    def metadata(self) -> Metadata:
        return Metadata()

    @cached_property
    def language(self) -> str | None:
        return None


class TextDocument(MainDocument):
    """Plain text or Markdown, which is its own Markdown."""

    exists = True

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source

    @cached_property
    def text(self) -> str:
        start = self._source.text[: 2 * MAX_TEXT_CHARS + 2]  # enough to pass the limit, even if all of it is CR LF
        return start.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")

    @cached_property
    def language(self) -> str | None:
        return detect_language(self.text, self._source.headers.get("content-language"))


class FileDocument(MainDocument):
    """A PDF or DOCX file that has been read."""

    exists = True

    def __init__(self, content: FileContent) -> None:
        super().__init__()
        self._content = content

    @cached_property
    def text(self) -> str:
        return self._content.text or ""

    @cached_property
    def markdown(self) -> str:
        return self._content.markdown or ""

    @cached_property
    def metadata(self) -> Metadata:
        return Metadata(self._content.author, self._content.description, self._content.published_at)

    @cached_property
    def language(self) -> str | None:
        return detect_language(self.text, self._content.language)


class HtmlDocument(MainDocument):
    """An HTML page. Finding its content takes the tree apart, so that is done on a copy if rules may still need it.

    Without rules, ask for `metadata` first, then `language`, and `markdown` last.
    """

    exists = True

    def __init__(self, source: Source, tree: Tree, options: ReadOptions, *, has_rules: bool) -> None:
        super().__init__()
        self._source = source
        self._tree = tree
        self._options = options
        self._has_rules = has_rules

    @cached_property
    def text(self) -> str:
        element = dom.copy_of(self._element)
        mark_line_breaks(element)
        return page_text(element)

    @cached_property
    def markdown(self) -> str:
        element = dom.copy_of(self._element) if self._has_rules else self._element
        resolver = Resolver(self._source.base, self._source.encoding or "utf-8")
        return write_markdown(element, resolver.absolute)

    @cached_property
    def metadata(self) -> Metadata:
        return read_metadata(self._tree, self._source.url)

    @cached_property
    def language(self) -> str | None:
        root = self._tree.root
        declared = (root and root.attr("lang")) or self._source.headers.get("content-language")
        return detect_language("\n".join(self._element.stripped_strings), declared)

    @cached_property
    def _element(self) -> Element:
        tree = dom.copy_of(self._tree) if self._has_rules else self._tree
        content = self._options.content
        drop = self._options.drop
        found = find_main_content(
            tree,
            content=content and selectors.prepare(tree, content),
            drop=drop and selectors.prepare(tree, drop),
        )
        if found.selector_missed:
            self.errors.append("--content matches nothing, so the main content is a guess")
        return found.element
