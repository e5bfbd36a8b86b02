"""One pass over a page's tree for everything but its text: title, base, `meta` elements and links."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.charsets import meta_encoding
from crawlstream.agents.parse.directives import refresh_target, robots_directives
from crawlstream.agents.parse.lexbor import tag_ids
from crawlstream.agents.parse.links import MAX_LINKS, Reference, embeds_page, is_hyperlink, rel_words

_SELECTOR = "[href],[src],meta,title,object"
(_A,) = tag_ids("a")
_FOREIGN = tag_ids("svg math")
_TITLES_TRIED = 16  # telling a drawing's title from the page's walks up the tree


@dataclass(slots=True)
class Outline:
    """As written: nothing is resolved yet. Where HTML allows one of a thing, the first counts."""

    title: str | None = None
    base: str | None = None
    canonical: str | None = None
    refresh: str | None = None
    encoding: str | None = None
    robots: list[str] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    links_cut: bool = False


def read_outline(root: LexborNode, token: str) -> Outline:
    outline = Outline()
    references = outline.references
    titles = []
    for node in root.css(_SELECTOR):
        if node.tag_id == _A:
            attributes = node.attrs
            if href := attributes.get("href") or attributes.get("xlink:href"):
                references.append((href, attributes.get("rel"), node))
            continue
        match node.tag:
            case "link":
                _read_link(outline, node.attributes)
            case "meta":
                _read_meta(outline, node.attributes, token)
            case "title":
                titles.append(node)
            case "base":
                if outline.base is None and "href" in node.attrs:
                    outline.base = node.attrs["href"] or ""
            case "area":
                if href := node.attrs.get("href"):
                    references.append((href, node.attrs.get("rel"), node))
            case "frame" | "iframe" as tag:
                if (href := node.attrs.get("src")) and (tag == "frame" or "srcdoc" not in node.attrs):
                    references.append((href, None, None))
            case "object" | "embed" as tag:
                href = node.attrs.get("data" if tag == "object" else "src")
                if href and embeds_page(href, node.attributes):
                    references.append((href, None, None))
    if len(references) > MAX_LINKS:
        outline.links_cut = True
        del references[MAX_LINKS:]
    outline.title = next((node.text_lexbor() for node in titles[:_TITLES_TRIED] if not _in_drawing(node)), None)
    return outline


def _read_link(outline: Outline, attributes: dict[str, str | None]) -> None:
    if href := attributes.get("href"):
        words = rel_words(attributes.get("rel"))
        if "canonical" in words and outline.canonical is None:
            outline.canonical = href
        if is_hyperlink(words, attributes.get("type")):
            outline.references.append((href, attributes["rel"], None))


def _read_meta(outline: Outline, attributes: dict[str, str | None], token: str) -> None:
    content = attributes.get("content") or ""
    if (name := attributes.get("name")) and name.strip().lower() in ("robots", token):
        outline.robots += robots_directives(content)
    pragma = attributes.get("http-equiv")
    if outline.encoding is None and (pragma or "charset" in attributes):
        outline.encoding = meta_encoding(attributes)
    if pragma and outline.refresh is None and pragma.lower() == "refresh":
        outline.refresh = refresh_target(content)


def _in_drawing(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.tag_id not in _FOREIGN:
        parent = parent.parent
    return parent is not None
